package certs

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

const (
	leafLifetime = 365 * 24 * time.Hour
	// backdate allows for clocks that differ.
	backdate = time.Hour
)

// authority is a CA of one tenant, for clusters whose signers give it nothing.
type authority struct {
	cert        *x509.Certificate
	key         crypto.PrivateKey
	description string
}

func ownCAName(t *v2.Tenant) string { return t.Name + "-lockstep-ca" }

// ownCA returns the tenant's CA, or nil if it has none.
func (is *Issuer) ownCA(ctx context.Context, t *v2.Tenant) (*authority, error) {
	var secret corev1.Secret
	switch err := is.Reader.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: ownCAName(t)}, &secret); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read Secret %s: %w", ownCAName(t), err)
	}
	ca, err := tls.X509KeyPair(secret.Data[publicKey], secret.Data[privateKey])
	if err != nil || time.Now().After(ca.Leaf.NotAfter) {
		return nil, invalidf("the CA in Secret %q is damaged or has expired; delete it to get a new one, which clients must then trust", secret.Name)
	}
	return &authority{ca.Leaf, ca.PrivateKey, secret.Annotations[IssuerAnnotation]}, nil
}

// createOwnCA makes a CA that lasts ten years.
func (is *Issuer) createOwnCA(ctx context.Context, s service, because string) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	config := certutil.Config{CommonName: "lockstep-ca." + s.owner.Name + "." + s.owner.Namespace, NotBefore: time.Now().Add(-backdate)}
	cert, err := certutil.NewSelfSignedCACert(config, key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := encodeKey(key)
	if err != nil {
		return nil, err
	}
	ca := &authority{cert, key, "the CA in Secret " + s.caMeta.Name + ", because " + because}
	certs := []*x509.Certificate{cert}
	return ca, is.store(ctx, &corev1.Secret{ObjectMeta: s.caMeta}, pair{certs, keyPEM, certs}, ca.description)
}

func (ca *authority) sign(subject pkix.Name, dnsNames []string, key *ecdsa.PublicKey) (*x509.Certificate, error) {
	template := &x509.Certificate{
		Subject:     subject,
		DNSNames:    dnsNames,
		NotBefore:   time.Now().Add(-backdate),
		NotAfter:    time.Now().Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key, ca.key)
	if err != nil {
		return nil, fmt.Errorf("sign the automatic certificate: %w", err)
	}
	return x509.ParseCertificate(der)
}
