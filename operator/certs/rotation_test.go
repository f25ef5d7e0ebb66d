package certs

import (
	"bytes"
	"crypto/x509"
	"slices"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

func newerCA() *authority {
	key := newKey()
	return &authority{cert: must(certutil.NewSelfSignedCACert(certutil.Config{CommonName: "next", NotBefore: time.Now().AddDate(0, 0, -1)}, key)), key: key}
}

func (c *cluster) publish(t *testing.T, cas ...*authority) {
	t.Helper()
	published := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kube-root-ca.crt", Namespace: "ns"}, Data: map[string]string{}}
	for _, ca := range cas {
		published.Data[caKey] += string(ca.pem())
	}
	if err := c.Client.Update(t.Context(), published); err != nil {
		t.Fatal(err)
	}
}

// skipProbeGap lets the time pass until the signer may be asked again.
func (c *cluster) skipProbeGap() {
	c.probes.Range(func(key, value any) bool {
		last := value.(probe)
		last.next = time.Time{}
		c.probes.Store(key, last)
		return true
	})
}

func TestARotationOfTheClustersCAIsFollowed(t *testing.T) {
	sts := Endpoint{Namespace: "ns", Name: "sts", Hosts: []string{"sts.ns.svc"}, Automatic: true}
	for name, served := range map[string]func(*testing.T, *cluster) *x509.Certificate{
		"MinIO": func(t *testing.T, c *cluster) *x509.Certificate { return c.bundle(t).automatic },
		"KES": func(t *testing.T, c *cluster) *x509.Certificate {
			return c.kes(t, generationWith(&KESFiles{})).next.leaf()
		},
		"STS": func(t *testing.T, c *cluster) *x509.Certificate {
			return must(c.EndpointCertificate(t.Context(), sts)).Leaf
		},
	} {
		t.Run(name+", with both CAs published for a while", func(t *testing.T) {
			c, next := newKESCluster(), newerCA()
			first := served(t, c)
			c.publish(t, c.root, next)
			for range 3 {
				if !served(t, c).Equal(first) || len(c.asked) != 2 {
					t.Fatalf("before the signer switches, the certificate must stay, and the signer be asked once more; asked %v", c.asked)
				}
			}
			c.signs[certificatesv1.KubeletServingSignerName] = next
			c.skipProbeGap()
			second := served(t, c)
			if second.Issuer.CommonName != "next" {
				t.Fatal("the signer's switch is not followed")
			}
			c.skipProbeGap()
			served(t, c)
			c.publish(t, next)
			if !served(t, c).Equal(second) || len(c.asked) != 3 {
				t.Errorf("the rest of the rotation costs more; asked %v", c.asked)
			}
		})
		t.Run(name+", with the old CA gone before the signer is asked again", func(t *testing.T) {
			c, next := newKESCluster(), newerCA()
			first := served(t, c)
			c.signs = nil
			c.publish(t, c.root, next)
			if !served(t, c).Equal(first) {
				t.Fatal("a silent signer costs the certificate")
			}
			c.signs = map[string]*authority{certificatesv1.KubeletServingSignerName: next}
			c.publish(t, next)
			if served(t, c).Issuer.CommonName != "next" {
				t.Error("the certificate is still from the old CA")
			}
		})
	}
}

func TestARotationIsOneRestart(t *testing.T) {
	c, next := newCluster(), newerCA()
	bundles := []Bundle{c.bundle(t)}
	for _, step := range []func(){
		func() { c.publish(t, c.root, next) },
		func() { c.signs[certificatesv1.KubeletServingSignerName] = next; c.skipProbeGap() },
		func() { c.publish(t, next) },
		func() { _ = c.Client.Delete(t.Context(), c.secret(t, "t-tls")) },
	} {
		step()
		bundles = append(bundles, c.bundle(t))
	}
	if n := len(slices.CompactFunc(bundles, func(a, b Bundle) bool { return !a.restartsFor(b) })) - 1; n != 1 {
		t.Errorf("%d restarts", n)
	}
	if !bytes.Equal(c.secret(t, "t-tls").Data[caKey], next.pem()) {
		t.Error("the Secret does not have the new CA")
	}
}

func TestARotationLeavesOtherIssuersAlone(t *testing.T) {
	for name, setUp := range map[string]func(*cluster){
		"the tenant's own CA": func(c *cluster) { c.signs = nil },
		"a signer with a CA of the user's": func(c *cluster) {
			ca := newCA("user")
			c.Signer, c.signs["a/b"] = "a/b", ca
			c.put(t, "ca", files{caKey: ca.pem()}, nil)
			c.tenant.Spec.ExternalCaCertSecret = []v2.CertificateSecret{{Name: "ca"}}
		},
	} {
		c := newCluster()
		setUp(c)
		first, asked := c.bundle(t), len(c.asked)
		c.publish(t, newerCA())
		if !c.bundle(t).automatic.Equal(first.automatic) || len(c.asked) != asked {
			t.Errorf("%s: the certificate has changed, or a signer was asked", name)
		}
	}
}

// adoptKES returns the generation that trusts a KES of minio/operator's, and that one's certificate.
func (c *cluster) adoptKES(t *testing.T, signer *authority) (*protocol.Generation, []byte) {
	t.Helper()
	c.putOldKES(t)
	cert, key := signer.leaf(300*24*time.Hour, kesHost)
	c.put(t, "t-kes-tls", files{publicKey: cert, privateKey: key}, map[string]string{v2.KESLabel: "t-kes"})
	var b Bundle
	if err := c.AddExistingKES(t.Context(), c.tenant, &b); err != nil {
		t.Fatal(err)
	}
	return generationWith(&KESFiles{b.CAs, b.Leaves}), cert
}

func TestAnInheritedKESKeepsACertificateOfAnotherCA(t *testing.T) {
	c := newKESCluster()
	adopted, cert := c.adoptKES(t, newCA("elsewhere"))
	if k := c.kes(t, adopted); !bytes.Equal(c.secret(t, "t-kes-tls").Data[publicKey], cert) || !generationWith(k.Files(true)).Same(adopted.Content) {
		t.Error("the certificate is replaced, or the servers restart")
	}
}

func TestAnInheritedKESStaysTrustedThroughARotation(t *testing.T) {
	c, next := newKESCluster(), newerCA()
	adopted, cert := c.adoptKES(t, c.root)
	c.publish(t, c.root, next)
	c.signs[certificatesv1.KubeletServingSignerName] = next
	k := c.kes(t, adopted)
	trust := fileOf(generationWith(k.Files(true)), KESTrust)
	if !k.Waiting || !bytes.HasPrefix(k.Served, cert) || !bytes.Contains(trust, c.root.pem()) || !bytes.Contains(trust, next.pem()) {
		t.Error("KES must keep its certificate until the servers trust both CAs")
	}
}
