package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Endpoint is a server of the operator's own. Its certificate is in Secret Name-tls.
type Endpoint struct {
	Namespace, Name string
	// Hosts are the names of an automatic certificate.
	Hosts []string
	// Automatic issues a certificate if the Secret is missing. One that someone else put there is never replaced.
	Automatic bool
	// KeyPassword decrypts a key that is encrypted as in RFC 1423.
	KeyPassword string
}

// EndpointCertificate returns what the endpoint is to serve.
func (is *Issuer) EndpointCertificate(ctx context.Context, e Endpoint) (tls.Certificate, error) {
	secret, err := is.load(ctx, metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name + "-tls"})
	if err != nil {
		return tls.Certificate{}, err
	}
	var p pair
	switch exists := secret.ResourceVersion != ""; {
	case e.Automatic && (!exists || secret.Annotations[IssuerAnnotation] != ""):
		owner := &v2.Tenant{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name}}
		// The CA's Secret has no owner, so that clients' trust outlives the chart.
		caMeta := metav1.ObjectMeta{Namespace: e.Namespace, Name: ownCAName(owner)}
		p, err = is.serviceCert(ctx, service{owner: owner, secret: secret, subject: nodeSubject(e.Hosts[0], nil), hosts: e.Hosts, caMeta: caMeta})
	case !exists:
		err = errors.New("it does not exist, and automatic certificates are off")
	default:
		if err = decryptKeys(secret.Data, e.KeyPassword); err == nil {
			p, err = parsePair(secret.Data, string(secret.Type))
		}
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("the certificate in Secret %s/%s: %w", e.Namespace, secret.Name, err)
	}
	return tls.X509KeyPair(encodeCerts(p.chain), p.keyPEM)
}

//nolint:staticcheck // The format is weak, but it is the one that OPERATOR_CERT_PASSWD has always meant.
func decryptKeys(data map[string][]byte, password string) error {
	for _, name := range []string{privateKey, corev1.TLSPrivateKeyKey} {
		block, _ := pem.Decode(withoutBOM(data[name]))
		if block == nil || !x509.IsEncryptedPEMBlock(block) {
			continue
		}
		der, err := x509.DecryptPEMBlock(block, []byte(password))
		if err != nil {
			return fmt.Errorf("%s is encrypted, and OPERATOR_CERT_PASSWD does not open it", name)
		}
		data[name] = pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: der})
	}
	return nil
}
