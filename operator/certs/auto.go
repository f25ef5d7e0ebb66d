package certs

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
)

// IssuerAnnotation, on the automatic certificate's Secret, says who issued it and why.
const IssuerAnnotation = "lockstep/issuer"

const renewalRetry = time.Minute

// automatic returns the automatic certificate and when to look at it again. A
// certificate that still works is replaced only by one that is at hand.
func (is *Issuer) automatic(ctx context.Context, t *v2.Tenant, userCAs []*x509.Certificate) (pair, time.Time, error) {
	secret, err := is.load(ctx, render.Meta(t, t.AutoCertSecretName()))
	if err != nil {
		return pair{}, time.Time{}, err
	}
	if secret.Labels[v2.TenantLabel] != t.Name || slices.Contains(externalNames(t), secret.Name) {
		return pair{}, time.Time{}, invalidf("the automatic certificate would overwrite your Secret %q; rename that, or set spec.requestAutoCert to false", secret.Name)
	}

	current, err := parsePair(secret.Data, "")
	works := err == nil && time.Now().Before(current.leaf().NotAfter)
	if works && len(current.cas) == 0 {
		// minio/operator stored no CA.
		if current.cas, err = is.clusterCAs(ctx, t); err != nil {
			return pair{}, time.Time{}, err
		}
	}
	if works {
		if due := is.due(t, secret, current.leaf()); is.ReadOnly || time.Now().Before(due) {
			return current, due, nil
		}
	}
	if is.ReadOnly {
		return pair{}, time.Time{}, invalidf("the automatic certificate in Secret %q is missing, damaged or has expired", secret.Name)
	}

	next, issuer, err := is.issueAutomatic(ctx, t, userCAs, !works || aboutToExpire(current.leaf()))
	if _, refused := errors.AsType[*Invalid](err); err != nil && works && !refused {
		log.FromContext(ctx).Error(err, "The automatic certificate was not renewed", "expires", current.leaf().NotAfter)
		is.nextAttempt.Store(secret.UID, time.Now().Add(renewalRetry))
		return current, is.due(t, secret, current.leaf()), nil
	} else if err != nil {
		return pair{}, time.Time{}, err
	}
	if err := is.store(ctx, secret, next, issuer); err != nil {
		return pair{}, time.Time{}, err
	}
	is.nextAttempt.Delete(secret.UID)
	if is.due(t, secret, next.leaf()).Before(time.Now()) {
		// The signer left out a name, or its own CA is about to expire.
		is.nextAttempt.Store(secret.UID, time.Now().Add(renewalRetry))
	}
	return next, is.due(t, secret, next.leaf()), nil
}

// aboutToExpire leaves just the time to change the CA before peers lose each other.
func aboutToExpire(leaf *x509.Certificate) bool {
	return time.Until(leaf.NotAfter) < min(10*time.Minute, leaf.NotAfter.Sub(leaf.NotBefore)/10)
}

// due is after two thirds of the certificate's life, or at once if it lacks a name.
func (is *Issuer) due(t *v2.Tenant, secret *corev1.Secret, leaf *x509.Certificate) time.Time {
	due := twoThirdsOf(leaf)
	if slices.ContainsFunc(is.dnsNames(t), func(name string) bool { return !slices.Contains(leaf.DNSNames, name) }) {
		due = leaf.NotBefore
	}
	stored, _ := is.nextAttempt.Load(secret.UID)
	if next, ok := stored.(time.Time); ok && next.After(due) {
		return next
	}
	return due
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

func (is *Issuer) issueAutomatic(ctx context.Context, t *v2.Tenant, userCAs []*x509.Certificate, mayChangeCA bool) (p pair, issuer string, err error) {
	for _, name := range is.dnsNames(t) {
		if strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return pair{}, "", invalidf("spec.certConfig.dnsNames: %q has a space or is not ASCII", name)
		}
	}
	config := cmp.Or(t.Spec.CertConfig, &v2.CertConfig{})
	s := service{owner: t, hosts: is.dnsNames(t), userCAs: userCAs, caMeta: render.Meta(t, ownCAName(t))}
	return is.issue(ctx, s, nodeSubject(cmp.Or(config.CommonName, is.podWildcard(t)), config.OrganizationName), mayChangeCA)
}

func (is *Issuer) store(ctx context.Context, secret *corev1.Secret, p pair, issuer string) error {
	secret.Data = map[string][]byte{publicKey: encodeCerts(p.chain), privateKey: p.keyPEM, caKey: encodeCerts(p.cas)}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, IssuerAnnotation, issuer)
	var err error
	if secret.ResourceVersion == "" {
		err = is.Client.Create(ctx, secret, client.FieldOwner(names.FieldManager))
	} else {
		err = is.Client.Update(ctx, secret, client.FieldOwner(names.FieldManager))
	}
	if err != nil {
		return fmt.Errorf("write Secret %s: %w", secret.Name, err)
	}
	return nil
}
