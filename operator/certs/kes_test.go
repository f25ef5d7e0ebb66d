package certs

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

const kesHost = "t-kes-hl-svc.ns.svc.example.internal"

func newKESCluster() *cluster {
	c := newCluster()
	c.tenant.Spec.KES = &v2.KES{}
	return c
}

func (c *cluster) kes(t *testing.T, inUse *protocol.Generation) *KES {
	t.Helper()
	k, err := c.KES(t.Context(), c.tenant, inUse, inUse)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func generationWith(files *KESFiles) *protocol.Generation {
	return &protocol.Generation{Content: protocol.Content{CAs: files.CAs, Leaves: files.Leaves}}
}

// putOldKES stores what minio/operator would have left nearly a year ago.
func (c *cluster) putOldKES(t *testing.T) (clientCert, serverCert []byte, identity string) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().Add(time.Hour)}
	leaf := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, public, private))))
	clientCert = encodeCerts([]*x509.Certificate{leaf})
	c.put(t, "t-client-tls", map[string][]byte{publicKey: clientCert, privateKey: must(encodeKey(private))}, map[string]string{v2.TenantLabel: "t"})
	serverCert, key := c.root.leaf(time.Hour, kesHost)
	c.put(t, "t-kes-tls", map[string][]byte{publicKey: serverCert, privateKey: key}, map[string]string{v2.KESLabel: "t-kes"})
	return clientCert, serverCert, identityOf(leaf)
}

func TestAnAdoptedKESKeepsItsIdentity(t *testing.T) {
	c := newKESCluster()
	var b Bundle
	readOnly := &Issuer{Reader: c.Reader, ClusterDomain: c.ClusterDomain}
	if err := readOnly.AddExistingKES(t.Context(), c.tenant, &b); err == nil || !strings.Contains(err.Error(), "t-client-tls") {
		t.Fatalf("without the Secrets: %v", err)
	}
	clientCert, serverCert, identity := c.putOldKES(t)
	if err := readOnly.AddExistingKES(t.Context(), c.tenant, &b); err != nil || b.file(KESClientCert) != string(clientCert) {
		t.Fatalf("the certificate is not kept: %v", err)
	}
	adopted := generationWith(&KESFiles{b.CAs, b.Leaves})

	k := c.kes(t, adopted)
	renewed := generationWith(k.Files(true))
	if bytes.Equal(fileOf(renewed, KESClientCert), clientCert) || bytes.HasPrefix(k.Served, serverCert) {
		t.Error("a certificate that is about to expire is not renewed")
	}
	if k.Identity != identity || !renewed.Same(adopted.Content) {
		t.Error("the renewal changes the identity, or restarts the servers")
	}

	if err := c.Client.Delete(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "t-client-tls"}}); err != nil {
		t.Fatal(err)
	}
	if c.kes(t, renewed).Identity != identity || c.kes(t, nil).Identity != identity {
		t.Error("a deleted Secret does not come back as it was")
	}
	c.put(t, "t-client-tls", map[string][]byte{publicKey: clientCert}, nil)
	if _, err := c.KES(t.Context(), c.tenant, renewed, renewed); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged Secret: %v", err)
	}
}

func TestAnExternalClientCertificateIsTheIdentity(t *testing.T) {
	c := newKESCluster()
	first := generationWith(c.kes(t, nil).Files(true))
	cert, key := newCA("own").leaf(time.Hour)
	c.put(t, "own", map[string][]byte{corev1.TLSCertKey: cert, corev1.TLSPrivateKeyKey: key}, nil)
	c.tenant.Spec.ExternalClientCertSecret = &v2.CertificateSecret{Name: "own", Type: "cert-manager.io/v1"}
	k := c.kes(t, first)
	if !bytes.Equal(fileOf(generationWith(k.Files(false)), KESClientKey), fileOf(first, KESClientKey)) || generationWith(k.Files(true)).Same(first.Content) {
		t.Error("the servers get it before KES does, or without the restart that makes them read it")
	}
	block, _ := pem.Decode(cert)
	if k.Identity != identityOf(must(x509.ParseCertificate(block.Bytes))) || !bytes.Equal(fileOf(generationWith(k.Files(true)), KESClientKey), key) {
		t.Error("it is not used")
	}
}

func TestANewCAOfKESIsTrustedFirst(t *testing.T) {
	c, next := newKESCluster(), newCA("next")
	first := generationWith(c.kes(t, nil).Files(true))
	cert, key := next.leaf(time.Hour, kesHost)
	c.put(t, "own", map[string][]byte{publicKey: cert, privateKey: key, caKey: next.pem()}, nil)
	c.tenant.Spec.KES.ExternalCertSecret = &v2.CertificateSecret{Name: "own"}

	k := c.kes(t, first)
	both := generationWith(k.Files(true))
	if !k.Waiting || bytes.HasPrefix(k.Served, cert) || len(trustOf(both)) != 2 {
		t.Fatal("KES gets the certificate before the servers trust it")
	}
	if k := must(c.KES(t.Context(), c.tenant, both, first)); !k.Waiting {
		t.Fatal("KES gets it while the servers may still go back")
	}
	k = c.kes(t, both)
	if k.Waiting || !bytes.HasPrefix(k.Served, cert) || !generationWith(k.Files(false)).Same(both.Content) {
		t.Fatal("KES does not get it, or the old CA goes while KES may still need it")
	}
	if !bytes.Equal(fileOf(generationWith(k.Files(true)), KESTrust), next.pem()) {
		t.Error("the old CA stays")
	}
}

func TestAnExpiredCertificateOfKESGoesAtOnce(t *testing.T) {
	c := newKESCluster()
	cert, key := newCA("old").leaf(-time.Hour, kesHost)
	c.put(t, "t-lockstep-kes", map[string][]byte{publicKey: cert, privateKey: key}, map[string]string{v2.TenantLabel: "t"})
	if !c.KESExpired(t.Context(), c.tenant) {
		t.Error("it passes for valid")
	}
	if c.kes(t, generationWith(kesFiles(cert, nil, nil))).Waiting || c.KESExpired(t.Context(), c.tenant) {
		t.Error("its successor waits for servers that cannot start")
	}
}

func TestTheEndpointsCertificate(t *testing.T) {
	endpoint := Endpoint{Namespace: "ns", Name: "sts", Hosts: []string{"sts.ns.svc"}, Automatic: true}
	for _, signer := range []string{DefaultSigner, NoSigner} {
		c := newCluster()
		c.Signer = signer
		first := must(c.EndpointCertificate(t.Context(), endpoint))
		var secret corev1.Secret
		if err := c.Reader.Get(t.Context(), client.ObjectKey{Namespace: "ns", Name: "sts-tls"}, &secret); err != nil {
			t.Fatal(err)
		}
		if p := must(parsePair(secret.Data, "")); !p.issuedBy(p.cas) || !must(c.EndpointCertificate(t.Context(), endpoint)).Leaf.Equal(first.Leaf) {
			t.Errorf("signer %q: its CA is not published, or it is issued twice", signer)
		}
		moved := endpoint
		moved.Hosts = []string{"sts.ns.svc", "sts.old.svc"}
		if err := must(c.EndpointCertificate(t.Context(), moved)).Leaf.VerifyHostname("sts.old.svc"); err != nil {
			t.Error(err)
		}
	}

	c := newCluster()
	cert, key := c.root.leaf(time.Minute, "elsewhere")
	block, _ := pem.Decode(key)
	block = must(x509.EncryptPEMBlock(rand.Reader, block.Type, block.Bytes, []byte("open"), x509.PEMCipherAES256)) //nolint:staticcheck // Users have such keys.
	c.put(t, "sts-tls", map[string][]byte{publicKey: cert, privateKey: pem.EncodeToMemory(block)}, nil)
	if _, err := c.EndpointCertificate(t.Context(), endpoint); err == nil {
		t.Error("an encrypted key opens without its password, or is replaced")
	}
	endpoint.KeyPassword = "open"
	if got := must(c.EndpointCertificate(t.Context(), endpoint)); got.Leaf.DNSNames[0] != "elsewhere" {
		t.Error("the user's certificate is replaced")
	}
}
