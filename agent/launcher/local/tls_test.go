package local

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/fstest"
	"time"
)

// issue makes a certificate for host, signed by ca or else by itself.
func issue(host string, ca *tls.Certificate) *tls.Certificate {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour), IsCA: ca == nil, BasicConstraintsValid: true}
	template.Subject.CommonName = host
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, ca.Leaf, public, ca.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: must(x509.ParseCertificate(der))}
}

func pemFile(cert *tls.Certificate) *fstest.MapFile {
	return &fstest.MapFile{Data: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Leaf.Raw})}
}

func TestTLS(t *testing.T) {
	const host = "pod.test"
	ca, otherCA := issue("ca.test", nil), issue("other-ca.test", nil)
	own, byName := issue("public.test", otherCA), issue("sni.test", nil)
	dir := t.TempDir()
	if _, err := TLS(dir, host); err == nil {
		t.Error("no error without a certificate")
	}
	if err := os.CopyFS(dir, fstest.MapFS{"public.crt": pemFile(own), "sni/public.crt": pemFile(byName), "CAs/ca.crt": pemFile(ca)}); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		shown   *tls.Certificate
		trusted bool
	}{
		"its own leaf":                   {own, true},
		"its own leaf for another name":  {byName, true},
		"a renewal under a trusted CA":   {issue(host, ca), true},
		"another name from a trusted CA": {issue("else.test", ca), false},
		"an unknown CA":                  {issue(host, otherCA), false},
		"self-signed":                    {issue(host, nil), false},
	} {
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.TLS = &tls.Config{Certificates: []tls.Certificate{*test.shown}, MinVersion: tls.VersionTLS12}
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		conn, err := (&tls.Dialer{Config: must(TLS(dir, host))}).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		if err == nil {
			_ = conn.Close()
		}
		if (err == nil) != test.trusted {
			t.Errorf("%s: %v", name, err)
		}
		server.Close()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
