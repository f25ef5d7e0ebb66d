package certs

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
)

// Keys of a Secret, besides those of the type kubernetes.io/tls.
const (
	publicKey  = "public.crt"
	privateKey = "private.key"
	caKey      = "ca.crt"
)

// pair is a certificate with its key. Both are encoded anew, so that the way a
// file was saved makes no new generation.
type pair struct {
	chain  []*x509.Certificate
	keyPEM []byte
	// cas is what the Secret has under ca.crt.
	cas []*x509.Certificate
}

func (p pair) leaf() *x509.Certificate { return p.chain[0] }

// verify checks the chain at the moment of the leaf's life that is nearest to
// now, so that who issued it is still known once it has expired.
func (p pair) verify(roots []*x509.Certificate) error {
	at := time.Now()
	if at.Before(p.leaf().NotBefore) {
		at = p.leaf().NotBefore
	} else if at.After(p.leaf().NotAfter) {
		at = p.leaf().NotAfter
	}
	_, err := p.leaf().Verify(x509.VerifyOptions{Roots: pool(roots), Intermediates: pool(p.chain[1:]), CurrentTime: at})
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		// The library's message has the time of day in it, and status must not flap.
		return fmt.Errorf("its issuer %q is not valid at this time", invalid.Cert.Subject)
	}
	return err
}

func (p pair) issuedBy(cas []*x509.Certificate) bool { return p.verify(cas) == nil }

func pool(certs []*x509.Certificate) *x509.CertPool {
	p := x509.NewCertPool()
	for _, cert := range certs {
		p.AddCert(cert)
	}
	return p
}

func isCertManager(kind string) bool { return strings.HasPrefix(kind, "cert-manager.io/") }

// parsePair takes either layout. kind, the type in the Tenant, decides only
// for a Secret that has both.
func parsePair(data map[string][]byte, kind string) (pair, error) {
	certKey, keyKey := publicKey, privateKey
	prefersTLS := kind == string(corev1.SecretTypeTLS) || isCertManager(kind)
	if len(data[corev1.TLSCertKey]) > 0 && (prefersTLS || len(data[publicKey]) == 0) {
		certKey, keyKey = corev1.TLSCertKey, corev1.TLSPrivateKeyKey
	}
	switch {
	case len(data[certKey]) == 0:
		return pair{}, errors.New("it has neither tls.crt nor public.crt")
	case len(data[keyKey]) == 0:
		return pair{}, fmt.Errorf("it has %s but no %s", certKey, keyKey)
	}
	chain, err := parseCerts(data, certKey)
	if err != nil {
		return pair{}, err
	}
	parsed, err := tls.X509KeyPair(encodeCerts(chain), withoutBOM(data[keyKey]))
	if err != nil {
		return pair{}, fmt.Errorf("%s is not the unencrypted PEM key of %s", keyKey, certKey)
	}
	p := pair{chain: chain}
	if p.keyPEM, err = encodeKey(parsed.PrivateKey); err != nil {
		return pair{}, err
	}
	if len(data[caKey]) > 0 {
		p.cas, err = parseCerts(data, caKey)
	}
	return p, err
}

// parseCAs takes the key that kind stands for, or else any that holds a certificate.
func parseCAs(data map[string][]byte, kind string) ([]*x509.Certificate, error) {
	first := publicKey
	if isCertManager(kind) {
		first = caKey
	} else if kind == string(corev1.SecretTypeTLS) {
		first = corev1.TLSCertKey
	}
	for _, key := range []string{first, caKey, publicKey, corev1.TLSCertKey} {
		if len(data[key]) > 0 {
			return parseCerts(data, key)
		}
	}
	return nil, errors.New("it has none of ca.crt, public.crt and tls.crt")
}

func parseCerts(data map[string][]byte, key string) ([]*x509.Certificate, error) {
	certs, err := certutil.ParseCertsPEM(withoutBOM(data[key]))
	if err != nil {
		return nil, fmt.Errorf("%s is not a PEM certificate: %w", key, err)
	}
	return certs, nil
}

// Files that were joined have one at the start of each.
func withoutBOM(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\ufeff"), nil) }

func encodeCerts(certs []*x509.Certificate) []byte {
	out, _ := certutil.EncodeCertificates(certs...) // It fails only on a header, and there is none.
	return out
}

func encodeKey(key crypto.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode the key: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}
