package certs

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"time"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/protocol"
)

// identityOf is the name by which KES knows the holder of a certificate.
func identityOf(leaf *x509.Certificate) string {
	sum := sha256.Sum256(leaf.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}

// ChangesKESIdentity reports whether the servers would get another key for KES. KES takes only that one by then.
func ChangesKESIdentity(inUse *protocol.Generation, wanted protocol.Content) bool {
	was, is := fileOf(inUse, KESClientKey), fileOf(&protocol.Generation{Content: wanted}, KESClientKey)
	return was != nil && is != nil && !bytes.Equal(was, is)
}

// kesClient returns MinIO's client certificate. Users write the hash of its
// key into KES's policies, so a key that exists anywhere is never replaced.
func (is *Issuer) kesClient(ctx context.Context, t *v2.Tenant, inUse *protocol.Generation) (pair, error) {
	if ref := t.Spec.ExternalClientCertSecret; ref != nil {
		return readSecret(ctx, is.Reader, t, "externalClientCertSecret", *ref, parsePair)
	}
	secret, err := is.load(ctx, render.Meta(t, t.KESIdentitySecretName()))
	if err != nil {
		return pair{}, err
	}
	if secret.ResourceVersion == "" {
		p, err := parsePair(map[string][]byte{publicKey: fileOf(inUse, KESClientCert), privateKey: fileOf(inUse, KESClientKey)}, "")
		if err == nil {
			return p, is.store(ctx, secret, p, "a copy of what the servers use")
		}
		_, key, err := ed25519.GenerateKey(rand.Reader)
		if err != nil {
			return pair{}, err
		}
		if p, err = selfSign(key, pkix.Name{CommonName: t.MinIOServiceName() + "." + t.Namespace + ".svc." + is.ClusterDomain}, nil); err != nil {
			return pair{}, err
		}
		return p, is.store(ctx, secret, p, "itself")
	}

	current, err := parsePair(secret.Data, "")
	if err != nil {
		return pair{}, invalidf("Secret %q, MinIO's identity at KES, is damaged: %v; restore it, or delete it to get back what the servers use", secret.Name, err)
	}
	leaf := current.leaf()
	selfSigned := bytes.Equal(leaf.RawIssuer, leaf.RawSubject)
	if !selfSigned || inUse == nil || secret.Labels[v2.TenantLabel] != t.Name || time.Now().Before(twoThirdsOf(leaf)) {
		return current, nil
	}
	parsed, err := tls.X509KeyPair(encodeCerts(current.chain), current.keyPEM)
	if err != nil {
		return pair{}, err
	}
	key, _ := parsed.PrivateKey.(crypto.Signer) // Every key that crypto/tls parses is one.
	renewed, err := selfSign(key, leaf.Subject, leaf.DNSNames)
	if err != nil {
		return pair{}, err
	}
	return renewed, is.store(ctx, secret, renewed, "itself")
}

func selfSign(key crypto.Signer, subject pkix.Name, hosts []string) (pair, error) {
	template := &x509.Certificate{
		Subject:               subject,
		DNSNames:              hosts,
		NotBefore:             time.Now().Add(-backdate),
		NotAfter:              time.Now().Add(leafLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return pair{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return pair{}, err
	}
	keyPEM, err := encodeKey(key)
	return pair{chain: []*x509.Certificate{leaf}, keyPEM: keyPEM}, err
}
