package certs

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

const year = 365 * 24 * time.Hour

type files = map[string][]byte

func TestSignersCertificateCoversLaterPools(t *testing.T) {
	c := newCluster()
	first := c.bundle(t)
	if first.file("CAs/public.crt") != string(c.root.pem()) {
		t.Error("the cluster's CA is not what is trusted")
	}
	if later := c.bundle(t, "t-new-7"); !reflect.DeepEqual(first, later) || len(c.asked) != 1 {
		t.Errorf("a new pool changed the certificate; signers asked: %v", c.asked)
	}
	c.tenant.Spec.CertConfig = &v2.CertConfig{DNSNames: []string{"t-console.ns.svc"}}
	if renamed := c.bundle(t); renamed.file("public.crt") == first.file("public.crt") || renamed.restartsFor(first) {
		t.Error("a new name must give a new leaf and no restart")
	}
}

func TestWhoIssues(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*cluster)
		want string
	}{
		"EKS":             {func(c *cluster) { c.signs = map[string]*authority{eksSigner: c.root} }, "signer " + eksSigner},
		"explicit signer": {func(c *cluster) { c.Signer, c.signs["a/b"] = "a/b", c.root }, "signer a/b"},
		"silent signer":   {func(c *cluster) { c.Signer = "a/b" }, "the CA in Secret t-lockstep-ca, because signer a/b: it did not issue request t-ns-csr-"},
		"unknown CA":      {func(c *cluster) { c.Signer, c.signs["a/b"] = "a/b", newCA("hidden") }, "the CA in Secret t-lockstep-ca, because signer a/b: its CA is neither"},
		"no signer":       {func(c *cluster) { c.Signer = NoSigner }, "the CA in Secret t-lockstep-ca"},
	} {
		cluster := newCluster()
		c.edit(cluster)
		first := cluster.bundle(t)
		var secret corev1.Secret
		if err := cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: "ns", Name: "t-tls"}, &secret); err != nil {
			t.Fatal(err)
		}
		if got := secret.Annotations[IssuerAnnotation]; !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: issued by %q", name, got)
		}
		if p := must(parsePair(secret.Data, "")); !p.issuedBy(p.cas) {
			t.Errorf("%s: the published CA does not verify the certificate", name)
		}
		if err := cluster.Client.Delete(t.Context(), &secret); err != nil {
			t.Fatal(err)
		}
		if again := cluster.bundle(t); again.file("public.crt") == first.file("public.crt") || again.restartsFor(first) {
			t.Errorf("%s: a deleted Secret must give a new leaf and no restart", name)
		}
	}
}

func TestRenewal(t *testing.T) {
	c := newCluster()
	young := c.putAutomatic(t, year)
	adopted := c.bundle(t)
	if adopted.file("public.crt") != string(young) || !adopted.RenewAt.After(time.Now()) {
		t.Error("a young certificate was not kept")
	}
	old := c.putAutomatic(t, time.Hour)
	if renewed := c.bundle(t); renewed.file("public.crt") == string(old) || renewed.restartsFor(adopted) {
		t.Error("an old certificate must give a new leaf and no restart")
	}

	old, c.signs, c.asked = c.putAutomatic(t, time.Hour), nil, nil
	for range 2 {
		if kept := c.bundle(t); kept.file("public.crt") != string(old) || time.Until(kept.RenewAt) > renewalRetry || len(c.asked) != 2 {
			t.Errorf("with the signers down, the certificate must stay and each be asked once; asked %v", c.asked)
		}
	}
	if expired := c.putAutomatic(t, -time.Hour); c.bundle(t).file("public.crt") == string(expired) {
		t.Error("an expired certificate stayed")
	}
}

func TestEveryLayoutAndEncodingGivesTheSameFiles(t *testing.T) {
	ca := newCA("own")
	cert, key := ca.leaf(year, wildcard)
	windows := func(data []byte) []byte {
		return slices.Concat([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")), []byte("\r\n"))
	}
	for _, kind := range []string{"", "kubernetes.io/tls", "cert-manager.io/v1", "cert-manager.io/v1alpha2"} {
		for i, data := range []files{
			{"tls.crt": cert, "tls.key": key, "ca.crt": ca.pem()},
			{"public.crt": windows(cert), "private.key": windows(key), "ca.crt": windows(ca.pem())},
		} {
			c := newCluster()
			c.useExternal(t, kind, data)
			b := c.bundle(t)
			if b.file("public.crt") != string(cert) || b.file("private.key") != string(key) || b.file("CAs/public.crt") != string(ca.pem()) {
				t.Errorf("type %q, layout %d: other files", kind, i)
			}
		}
	}
}

func TestExternalRenewalRestartsOnlyIfTheIssuerIsUnknown(t *testing.T) {
	ca := newCA("own")
	for _, where := range []string{"ca.crt", "chain", "externalCaCertSecret", "nowhere"} {
		c := newCluster()
		issue := func() Bundle {
			cert, key := ca.leaf(year, wildcard)
			data := files{"tls.crt": cert, "tls.key": key}
			switch where {
			case "ca.crt":
				data[caKey] = ca.pem()
			case "chain":
				data["tls.crt"] = slices.Concat(cert, ca.pem())
			case "externalCaCertSecret":
				c.put(t, "ca", files{caKey: ca.pem()}, nil)
				c.tenant.Spec.ExternalCaCertSecret = []v2.CertificateSecret{{Name: "ca"}}
			}
			c.useExternal(t, "", data)
			return c.bundle(t)
		}
		if first, second := issue(), issue(); first.restartsFor(second) != (where == "nowhere") {
			t.Errorf("issuer in %s: restarts: %t", where, first.restartsFor(second))
		}
	}
}

func TestAutomaticBesideExternal(t *testing.T) {
	c := newCluster()
	cert, key := newCA("public").leaf(year, "s3.example.com")
	c.useExternal(t, "", files{"tls.crt": cert, "tls.key": key})
	c.tenant.Spec.RequestAutoCert = nil
	if b := c.bundle(t); b.file("public.crt") != string(cert) || b.file("hostname-1/private.key") == "" || b.file("CAs/hostname-1.crt") != string(c.root.pem()) {
		t.Error("the external one must be the default, and the automatic one in hostname-1")
	}
}

func TestBadInputNamesTheCause(t *testing.T) {
	ca := newCA("own")
	cert, key := ca.leaf(year, wildcard)
	narrow, narrowKey := ca.leaf(year, "minio.ns.svc")
	expired, expiredKey := ca.leaf(-time.Hour, wildcard)
	external := func(data files) func(*cluster) { return func(c *cluster) { c.useExternal(t, "", data) } }
	for want, edit := range map[string]func(*cluster){
		"neither tls.crt nor public.crt":   external(files{"cert": cert}),
		"tls.crt but no tls.key":           external(files{"tls.crt": cert}),
		"tls.crt is not a PEM certificate": external(files{"tls.crt": key, "tls.key": key}),
		"not the unencrypted PEM key":      external(files{"tls.crt": cert, "tls.key": narrowKey}),
		"add " + wildcard:                  external(files{"tls.crt": narrow, "tls.key": narrowKey}),
		"expired at":                       external(files{"tls.crt": expired, "tls.key": expiredKey, caKey: ca.pem()}),
		`Secret "gone" does not exist`:     func(c *cluster) { c.tenant.Spec.ExternalCaCertSecret = []v2.CertificateSecret{{Name: "gone"}} },
		"would overwrite your Secret":      func(c *cluster) { c.put(t, "t-tls", files{"tls.crt": cert}, nil) },
		"not ASCII":                        func(c *cluster) { c.tenant.Spec.CertConfig = &v2.CertConfig{DNSNames: []string{"ü.example"}} },
	} {
		c := newCluster()
		edit(c)
		_, err := c.Bundle(t.Context(), c.tenant, []string{"t-a-0"})
		if _, invalid := errors.AsType[*Invalid](err); !invalid || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "BEGIN") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
