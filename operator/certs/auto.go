package certs

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
)

const (
	// IssuerAnnotation, on the automatic certificate's Secret, says who issued it and why.
	IssuerAnnotation = "lockstep/issuer"
	// allowedAnnotation, on the same Secret, tells a DryRun what the operator's AllowedNames are.
	allowedAnnotation = "lockstep/allowed-names"
)

// addAutomatic serves the servers' automatic certificates.
func (is *Issuer) addAutomatic(ctx context.Context, b *builder, t *v2.Tenant, userCAs []*x509.Certificate) error {
	secret, err := is.loadOwn(ctx, t, t.AutoCertSecretName())
	if err != nil {
		return err
	}
	for _, name := range askedNames(t) {
		if strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return invalidf("spec.certConfig.dnsNames: %q has a space or is not ASCII", name)
		}
	}
	var hosts hostNames
	if !is.ReadOnly {
		if hosts, err = is.hostNames(ctx, t, is.allowedNames(secret)); err != nil {
			return err
		}
	}
	asked := slices.Concat(hosts.others, hosts.overlapping)
	config, wildcard := cmp.Or(t.Spec.CertConfig, &v2.CertConfig{}), is.serviceHost(t, "*")
	s := service{
		owner: t, secret: secret, userCAs: userCAs, caMeta: render.Meta(t, ownCAName(t)), hosts: hosts.signable, ownCAHosts: append(asked, wildcard),
		subject: nodeSubject(cmp.Or(config.CommonName, is.podWildcard(t)), config.OrganizationName), forServers: true,
	}
	// Earlier releases had the wildcard signed in every namespace, and in a shared one
	// it covers the API server. It goes at once if that restarts nothing and loses no name.
	dropWildcard := is.isShared(t.Namespace) && !slices.Contains(hosts.signable, wildcard) && len(hosts.others)+len(hosts.unnamed) == 0
	s.outdated = func(p pair) bool {
		if !isFromSigner(secret) {
			return len(lacking(p.leaf(), asked)) > 0
		}
		return dropWildcard && is.Signer != NoSigner && slices.Contains(p.leaf().DNSNames, wildcard)
	}
	p, err := is.serviceCert(ctx, s)
	if err != nil {
		return err
	}
	b.automaticDir = b.serve(p, userCAs)
	b.automatic, b.RenewAt = p.leaf(), is.due(s, p)
	if err := is.noteAllowedNames(ctx, secret); err != nil {
		return err
	}
	if len(hosts.unnamed) > 0 && !slices.Contains(p.leaf().DNSNames, wildcard) {
		b.Notices = append(b.Notices, fmt.Sprintf("the certificate names at most %d Services, and so not %s; add %s to the chart's autoCert.allowedNames and to spec.certConfig.dnsNames",
			maxServices, status.List(hosts.unnamed), wildcard))
	}
	if !isFromSigner(secret) {
		return nil
	}
	return is.addOtherNames(ctx, b, t, hosts)
}

// loadOwn is load for a Secret that Lockstep may overwrite.
func (is *Issuer) loadOwn(ctx context.Context, t *v2.Tenant, name string) (*corev1.Secret, error) {
	secret, err := is.load(ctx, render.Meta(t, name))
	if err == nil && (secret.Labels[v2.TenantLabel] != t.Name || slices.Contains(externalNames(t), name)) {
		return nil, invalidf("the automatic certificate would overwrite your Secret %q; rename that, or set spec.requestAutoCert to false", name)
	}
	return secret, err
}

// isFromSigner reports whether the Secret's certificate is a signer's, as opposed
// to one of the tenant's own CA. minio/operator stored neither its issuer nor a CA.
func isFromSigner(secret *corev1.Secret) bool {
	return strings.HasPrefix(secret.Annotations[IssuerAnnotation], bySigner) || len(secret.Data[caKey]) == 0
}

// allowedNames believes the annotation only where nothing is signed, because the tenant's owner can edit it.
func (is *Issuer) allowedNames(secret *corev1.Secret) []string {
	if is.DryRun {
		return strings.Fields(secret.Annotations[allowedAnnotation])
	}
	return is.AllowedNames
}

func (is *Issuer) noteAllowedNames(ctx context.Context, secret *corev1.Secret) error {
	allowed := strings.Join(is.AllowedNames, " ")
	if is.DryRun || is.ReadOnly || secret.Annotations[allowedAnnotation] == allowed {
		return nil
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, allowedAnnotation, allowed)
	return is.write(ctx, secret)
}

func (is *Issuer) store(ctx context.Context, secret *corev1.Secret, p pair, issuer string) error {
	secret.Data = map[string][]byte{publicKey: encodeCerts(p.chain), privateKey: p.keyPEM, caKey: encodeCerts(p.cas)}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, IssuerAnnotation, issuer)
	return is.write(ctx, secret)
}

func (is *Issuer) write(ctx context.Context, secret *corev1.Secret) (err error) {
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
