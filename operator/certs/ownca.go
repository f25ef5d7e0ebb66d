package certs

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

const (
	leafLifetime = 365 * 24 * time.Hour
	// backdate allows for clocks that differ.
	backdate = time.Hour
)

// otherNamesAnnotation marks a CA that is only for the names which no signer is asked for.
const otherNamesAnnotation = "lockstep/only-other-names"

// authority is a CA of one tenant, for what the cluster's signers do not give it.
type authority struct {
	cert   *x509.Certificate
	key    crypto.PrivateKey
	secret *corev1.Secret
}

func (ca *authority) description() string { return ca.secret.Annotations[IssuerAnnotation] }

func (ca *authority) signsAll() bool {
	return ca != nil && ca.secret.Annotations[otherNamesAnnotation] == ""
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
	return &authority{ca.Leaf, ca.PrivateKey, &secret}, nil
}

// caForOtherNames returns the tenant's CA. One that it has to make leaves the tenant's own names to the signers.
func (is *Issuer) caForOtherNames(ctx context.Context, s service) (*authority, error) {
	ca, err := is.ownCA(ctx, s.owner)
	if ca != nil || err != nil {
		return ca, err
	}
	metav1.SetMetaDataAnnotation(&s.caMeta, otherNamesAnnotation, "true")
	return is.createOwnCA(ctx, s, "the cluster's CA signs only the tenant's own names")
}

// takeOver has the tenant's CA sign all its names from now on. ca is nil if it has none yet.
func (is *Issuer) takeOver(ctx context.Context, s service, ca *authority, because string) (*authority, error) {
	if ca == nil {
		return is.createOwnCA(ctx, s, because)
	}
	delete(ca.secret.Annotations, otherNamesAnnotation)
	ca.secret.Annotations[IssuerAnnotation] = describeOwnCA(s, because)
	return ca, is.write(ctx, ca.secret)
}

func describeOwnCA(s service, because string) string {
	return "the CA in Secret " + s.caMeta.Name + ", because " + because
}

// createOwnCA makes a CA that lasts ten years.
func (is *Issuer) createOwnCA(ctx context.Context, s service, because string) (*authority, error) {
	key, keyPEM, err := generateKey()
	if err != nil {
		return nil, err
	}
	config := certutil.Config{CommonName: "lockstep-ca." + s.owner.Name + "." + s.owner.Namespace, NotBefore: time.Now().Add(-backdate)}
	cert, err := certutil.NewSelfSignedCACert(config, key)
	if err != nil {
		return nil, err
	}
	ca := &authority{cert, key, &corev1.Secret{ObjectMeta: s.caMeta}}
	certs := []*x509.Certificate{cert}
	return ca, is.store(ctx, ca.secret, pair{certs, keyPEM, certs}, describeOwnCA(s, because))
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
