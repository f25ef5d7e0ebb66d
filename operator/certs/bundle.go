// Package certs gathers the certificates of a generation: the user's own, and
// the automatic one, which it issues and renews.
package certs

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Invalid is a fault that the tenant's owner has to fix. It quotes no key.
type Invalid struct{ Message string }

func (e *Invalid) Error() string { return e.Message }

// StallReason is that of the Stalled condition.
func (e *Invalid) StallReason() string { return status.InvalidCertificate }

func invalidf(format string, args ...any) error { return &Invalid{fmt.Sprintf(format, args...)} }

// Bundle is the part of a generation that lies in MinIO's certificate directory.
type Bundle struct {
	TLS    bool
	CAs    []protocol.File
	Leaves []protocol.File
	// RenewAt is when to ask again, or zero if no automatic certificate is in use.
	RenewAt time.Time
	Status  v2.CertificateStatus
	// Notices tell the tenant's owner of names that the automatic certificate lacks, or will lose.
	Notices []string

	// automatic is the first automatic certificate, if there is one, and automaticDir its folder.
	automatic    *x509.Certificate
	automaticDir string
	interim      *interim
}

// Issuer reads and issues certificates.
type Issuer struct {
	Client client.Client
	// Reader is uncached.
	Reader        client.Reader
	ClusterDomain string
	// Signer is the signer to ask, NoSigner, or "" for the well-known ones.
	Signer string
	// AllowedNames are the names beyond a tenant's own that the cluster's admin lets the signer sign.
	AllowedNames []string
	// Namespace is the operator's own.
	Namespace string
	// ReadOnly makes Bundle take the automatic certificate as it is, and needs no Client.
	ReadOnly bool
	// DryRun renews nothing, and keeps to itself what it has to issue. It needs NoSigner, and no Client.
	DryRun bool

	// nextAttempt holds, by secretKey, the time before which no renewal is tried again, and probes the last probe.
	nextAttempt, probes sync.Map
	// signerWait replaces defaultSignerWait in tests.
	signerWait time.Duration
}

// SecretNames lists the Secrets on which the tenant's Bundle depends.
func SecretNames(t *v2.Tenant) []string {
	secrets := externalNames(t)
	if t.AutoCert() {
		secrets = append(secrets, t.AutoCertSecretName(), OtherNamesSecretName(t))
	}
	return secrets
}

// ConfigMapNames lists the ConfigMaps on which the tenant's automatic certificates depend.
func ConfigMapNames(t *v2.Tenant) []string {
	if t.AutoCert() || t.Spec.KES != nil {
		return []string{clusterCAName}
	}
	return nil
}

func externalNames(t *v2.Tenant) []string {
	var secrets []string
	for _, ref := range slices.Concat(t.Spec.ExternalCertSecret, t.Spec.ExternalCaCertSecret, t.Spec.ExternalClientCertSecrets) {
		secrets = append(secrets, ref.Name)
	}
	return secrets
}

// Bundle returns the tenant's certificates in minio/operator's layout. It
// refuses a set with which one of the pods could not be verified by its peers.
func (is *Issuer) Bundle(ctx context.Context, t *v2.Tenant, pods []string) (Bundle, error) {
	b := builder{Bundle: Bundle{TLS: t.TLS()}}
	custom := &v2.CustomCertificates{}
	b.Status = v2.CertificateStatus{AutoCertEnabled: new(t.AutoCert()), CustomCertificates: custom}

	for i, ref := range t.Spec.ExternalCaCertSecret {
		cas, err := readSecret(ctx, is.Reader, t, "externalCaCertSecret", ref, parseCAs)
		if err != nil {
			return Bundle{}, err
		}
		b.trust("ca-"+strconv.Itoa(i), cas)
		custom.MinIOCAs = append(custom.MinIOCAs, describe(ref, cas[0]))
	}
	userCAs := slices.Clone(b.trusted)

	for _, ref := range t.Spec.ExternalCertSecret {
		p, err := readSecret(ctx, is.Reader, t, "externalCertSecret", ref, parsePair)
		if err != nil {
			return Bundle{}, err
		}
		b.serve(p, userCAs)
		custom.MinIO = append(custom.MinIO, describe(ref, p.leaf()))
	}
	for i, ref := range t.Spec.ExternalClientCertSecrets {
		p, err := readSecret(ctx, is.Reader, t, "externalClientCertSecrets", ref, parsePair)
		if err != nil {
			return Bundle{}, err
		}
		b.addLeaf(p, fmt.Sprintf("client-%d/client.crt", i), fmt.Sprintf("client-%d/client.key", i))
		if isCertManager(ref.Type) {
			b.trust("client-ca-"+strconv.Itoa(i), p.cas)
		}
		custom.Client = append(custom.Client, describe(ref, p.leaf()))
	}
	if t.AutoCert() {
		if err := is.addAutomatic(ctx, &b, t, userCAs); err != nil {
			return Bundle{}, err
		}
	}

	if b.TLS {
		for _, pod := range pods {
			if err := b.verify(names.PodHost(pod, t.Name, t.Namespace, is.ClusterDomain)); err != nil {
				return Bundle{}, invalidf("no certificate is valid for pod %s (%v); add %s to spec.externalCertSecret, or set spec.requestAutoCert",
					pod, err, is.podWildcard(t))
			}
		}
	}
	return b.Bundle, nil
}

func readSecret[T any](ctx context.Context, r client.Reader, t *v2.Tenant, field string, ref v2.CertificateSecret,
	parse func(data map[string][]byte, kind string) (T, error),
) (T, error) {
	var zero T
	if ref.Name == "" {
		return zero, invalidf("spec.%s has an entry without a name", field)
	}
	if len(content.IsPathSegmentName(ref.Name)) > 0 {
		return zero, invalidf("spec.%s: %q is not the name of a Secret", field, ref.Name)
	}
	var secret corev1.Secret
	switch err := r.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: ref.Name}, &secret); {
	case apierrors.IsNotFound(err):
		return zero, invalidf("spec.%s: Secret %q does not exist", field, ref.Name)
	case err != nil:
		return zero, fmt.Errorf("read Secret %s: %w", ref.Name, err)
	}
	parsed, err := parse(secret.Data, ref.Type)
	if err != nil {
		return zero, invalidf("spec.%s: Secret %q: %v", field, ref.Name, err)
	}
	return parsed, nil
}

// describe leaves ExpiresIn out: a countdown would keep an idle tenant's status changing.
func describe(ref v2.CertificateSecret, cert *x509.Certificate) v2.CustomCertificate {
	return v2.CustomCertificate{
		CertName: ref.Name,
		Domains:  cert.DNSNames,
		Expiry:   cert.NotAfter.UTC().Format(time.RFC3339),
		SerialNo: cert.SerialNumber.String(),
	}
}
