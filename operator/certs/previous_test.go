package certs

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

func TestAChangeOfCATrustsBothUntilTheNextRestart(t *testing.T) {
	c, old, next := newCluster(), newCA("old"), newCA("next")
	issue := func(ca *authority, trust ...byte) protocol.Content {
		cert, key := ca.leaf(year, wildcard)
		c.useExternal(t, "", files{"tls.crt": cert, "tls.key": key, caKey: append(ca.pem(), trust...)})
		b := c.bundle(t)
		return protocol.Content{TLS: true, CAs: b.CAs, Leaves: b.Leaves}
	}
	previous := func(c protocol.Content) string { return Bundle{CAs: c.CAs}.file(previousCAs) }
	first := &protocol.Generation{Content: issue(old)}
	if !TrustBoth(issue(old), first).Same(first.Content) {
		t.Error("a renewal under the same CA restarts")
	}
	second := &protocol.Generation{Content: TrustBoth(issue(next), first)}
	if previous(second.Content) != string(old.pem()) || (Bundle{CAs: second.CAs}).file("CAs/public.crt") != string(next.pem()) {
		t.Error("the new generation does not trust both")
	}
	if !TrustBoth(issue(next), second).Same(second.Content) {
		t.Error("the old CA causes a second restart")
	}
	restarted := issue(next)
	if restarted.RestartToken = "1"; previous(TrustBoth(restarted, second)) != "" {
		t.Error("the old CA outlives the next restart")
	}
	if previous(TrustBoth(issue(next), &protocol.Generation{Content: issue(next, old.pem()...)})) != "" {
		t.Error("a CA that the owner took out, and that issued nothing in use, is still trusted")
	}
	if previous(TrustBoth(protocol.Content{}, first)) != "" {
		t.Error("the CA outlives TLS")
	}
}

func TestTheCAChangesBeforeAnUnrenewedCertificateExpires(t *testing.T) {
	c := newCluster()
	c.signs = nil
	if old := c.putAutomatic(t, 5*time.Minute); c.bundle(t).file("public.crt") == string(old) {
		t.Error("the certificate is left to expire")
	}
}

func TestReadOnlyWritesNothing(t *testing.T) {
	c := newCluster()
	c.ReadOnly = true
	if _, err := c.Bundle(t.Context(), c.tenant, nil); err == nil || c.Reader.Get(t.Context(), client.ObjectKey{Namespace: "ns", Name: "t-tls"}, &corev1.Secret{}) == nil {
		t.Error("a missing certificate was issued")
	}
	if due := c.putAutomatic(t, time.Hour); c.bundle(t).file("public.crt") != string(due) {
		t.Error("a certificate was renewed")
	}
}

func TestWarningsOfExpiry(t *testing.T) {
	c := newCluster()
	cert, key := newCA("own").leaf(10*24*time.Hour, wildcard)
	c.useExternal(t, "", files{"tls.crt": cert, "tls.key": key})
	c.tenant.Spec.RequestAutoCert = nil
	warnings := func() string { return strings.Join(c.bundle(t).Expiring(c.tenant, time.Now()), "\n") }
	for days, want := range map[*int32]bool{nil: false, new(int32(9)): false, new(int32(11)): true, new(int32(90)): true} {
		c.tenant.Spec.CertExpiryAlertThreshold = days
		if got := warnings(); strings.Contains(got, "Secret own") != want || strings.Contains(got, "automatic") {
			t.Errorf("want a warning: %t, got %q", want, got)
		}
	}
	c.signs = nil
	if c.putAutomatic(t, 24*time.Hour); !strings.Contains(warnings(), "no signer renews it") {
		t.Error("a failing renewal goes unnoticed")
	}
}

func TestCertConfigAndClientCertificates(t *testing.T) {
	c, ca := newCluster(), newCA("clients")
	cert, key := ca.leaf(year, "client")
	c.put(t, "client", files{"tls.crt": cert, "tls.key": key, caKey: ca.pem()}, nil)
	c.tenant.Spec.ExternalClientCertSecrets = []v2.CertificateSecret{{Name: "client"}, {Name: "client", Type: "cert-manager.io/v1"}}
	c.tenant.Spec.ExternalCaCertSecret = []v2.CertificateSecret{{Name: "client", Type: "cert-manager.io/v1"}, {Name: "client", Type: "kubernetes.io/tls"}}
	c.tenant.Spec.CertConfig = &v2.CertConfig{CommonName: "store", OrganizationName: []string{"example"}, DNSNames: []string{"s3.example.com"}}
	c.AllowedNames = []string{"s3.example.com"}
	b := c.bundle(t)
	for path, want := range (files{
		"client-0/client.crt": cert, "client-0/client.key": key, "CAs/client-ca-0.crt": nil,
		"client-1/client.crt": cert, "CAs/client-ca-1.crt": ca.pem(), "CAs/ca-0.crt": ca.pem(), "CAs/ca-1.crt": cert,
	}) {
		if b.file(path) != string(want) {
			t.Errorf("%s has other content", path)
		}
	}
	if leaf := b.automatic; leaf.Subject.String() != "CN=system:node:store,O=example" || leaf.VerifyHostname("s3.example.com") != nil {
		t.Errorf("the certificate is for %s and %v", leaf.Subject, leaf.DNSNames)
	}
}
