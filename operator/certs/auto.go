package certs

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
)

// IssuerAnnotation, on the automatic certificate's Secret, says who issued it and why.
const IssuerAnnotation = "lockstep/issuer"

// automatic returns the servers' automatic certificate, and when to look at it again.
func (is *Issuer) automatic(ctx context.Context, t *v2.Tenant, userCAs []*x509.Certificate) (pair, time.Time, error) {
	secret, err := is.load(ctx, render.Meta(t, t.AutoCertSecretName()))
	if err != nil {
		return pair{}, time.Time{}, err
	}
	if secret.Labels[v2.TenantLabel] != t.Name || slices.Contains(externalNames(t), secret.Name) {
		return pair{}, time.Time{}, invalidf("the automatic certificate would overwrite your Secret %q; rename that, or set spec.requestAutoCert to false", secret.Name)
	}
	for _, name := range is.dnsNames(t) {
		if strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return pair{}, time.Time{}, invalidf("spec.certConfig.dnsNames: %q has a space or is not ASCII", name)
		}
	}
	config := cmp.Or(t.Spec.CertConfig, &v2.CertConfig{})
	s := service{
		owner: t, secret: secret, hosts: is.dnsNames(t), userCAs: userCAs, caMeta: render.Meta(t, ownCAName(t)),
		subject: nodeSubject(cmp.Or(config.CommonName, is.podWildcard(t)), config.OrganizationName), forServers: true,
	}
	p, err := is.serviceCert(ctx, s)
	if err != nil {
		return pair{}, time.Time{}, err
	}
	return p, is.due(s, p.leaf()), nil
}

// podWildcard covers every pool that the tenant will ever have.
func (is *Issuer) podWildcard(t *v2.Tenant) string {
	return names.PodHost("*", t.Name, t.Namespace, is.ClusterDomain)
}

func (is *Issuer) dnsNames(t *v2.Tenant) []string {
	service := t.MinIOServiceName() + "." + t.Namespace
	hosts := []string{service + ".svc." + is.ClusterDomain, service + ".svc", service, is.podWildcard(t), "*." + t.Namespace + ".svc." + is.ClusterDomain}
	if t.Spec.CertConfig != nil {
		for _, name := range t.Spec.CertConfig.DNSNames {
			if name != "" && !slices.Contains(hosts, name) {
				hosts = append(hosts, name)
			}
		}
	}
	return hosts
}

func (is *Issuer) store(ctx context.Context, secret *corev1.Secret, p pair, issuer string) error {
	secret.Data = map[string][]byte{publicKey: encodeCerts(p.chain), privateKey: p.keyPEM, caKey: encodeCerts(p.cas)}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, IssuerAnnotation, issuer)
	var err error
	switch {
	case is.DryRun:
	case secret.ResourceVersion == "":
		err = is.Client.Create(ctx, secret)
	default:
		err = is.Client.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("write Secret %s: %w", secret.Name, err)
	}
	return nil
}
