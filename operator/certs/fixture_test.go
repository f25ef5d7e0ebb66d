package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

const wildcard = "*.t-hl.ns.svc.example.internal"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func newCA(name string) *authority {
	key := newKey()
	config := certutil.Config{CommonName: name, NotBefore: time.Now().AddDate(-1, 0, 0)}
	return &authority{cert: must(certutil.NewSelfSignedCACert(config, key)), key: key}
}

func (ca *authority) pem() []byte { return encodeCerts([]*x509.Certificate{ca.cert}) }

// leaf returns a certificate that lasts from 30 days ago until end, and its key.
func (ca *authority) leaf(end time.Duration, hosts ...string) (cert, key []byte) {
	private := newKey()
	template := &x509.Certificate{DNSNames: hosts, NotBefore: time.Now().AddDate(0, 0, -30), NotAfter: time.Now().Add(end)}
	der := must(x509.CreateCertificate(rand.Reader, template, ca.cert, &private.PublicKey, ca.key))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), must(encodeKey(private))
}

// cluster is an API server with a signer.
type cluster struct {
	*Issuer
	tenant *v2.Tenant
	root   *authority
	// signs holds the CA of each signer that issues.
	signs map[string]*authority
	asked []string
	// requested holds every name that a signer was asked for.
	requested []string
}

func newCluster() *cluster { return newClusterIn("ns") }

func newClusterIn(namespace string) *cluster {
	c := &cluster{tenant: &v2.Tenant{ObjectMeta: metav1.ObjectMeta{Name: "t", Namespace: namespace}}, root: newCA("cluster")}
	c.signs = map[string]*authority{certificatesv1.KubeletServingSignerName: c.root}
	published := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kube-root-ca.crt", Namespace: namespace}, Data: map[string]string{caKey: string(c.root.pem())}}
	api := fake.NewClientBuilder().WithObjects(published).WithInterceptorFuncs(interceptor.Funcs{SubResourceUpdate: c.approved}).Build()
	c.Issuer = &Issuer{Client: api, Reader: api, ClusterDomain: "example.internal", signerWait: time.Nanosecond}
	return c
}

func (c *cluster) approved(ctx context.Context, api client.Client, _ string, object client.Object, _ ...client.SubResourceUpdateOption) error {
	csr := object.(*certificatesv1.CertificateSigningRequest)
	c.asked = append(c.asked, csr.Spec.SignerName)
	block, _ := pem.Decode(csr.Spec.Request)
	request := must(x509.ParseCertificateRequest(block.Bytes))
	c.requested = append(c.requested, request.DNSNames...)
	ca := c.signs[csr.Spec.SignerName]
	if ca == nil {
		return nil
	}
	csr.Status.Certificate = encodeCerts([]*x509.Certificate{must(ca.sign(request.Subject, request.DNSNames, request.PublicKey.(*ecdsa.PublicKey)))})
	return api.Status().Update(ctx, csr)
}

func (c *cluster) put(t *testing.T, name string, data map[string][]byte, labels map[string]string) {
	t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: c.tenant.Namespace, Labels: labels}, Data: data}
	_ = c.Client.Delete(t.Context(), secret)
	if err := c.Client.Create(t.Context(), secret); err != nil {
		t.Fatal(err)
	}
}

// earlierNames are what minio/operator and earlier releases had the cluster's CA sign.
func (c *cluster) earlierNames() []string {
	ns := c.tenant.Namespace
	domain := ns + ".svc.example.internal"
	return append([]string{"minio." + domain, "minio." + ns + ".svc", "minio." + ns, "*.t-hl." + domain, "*." + domain}, askedNames(c.tenant)...)
}

// putAutomatic stores what minio/operator would have left.
func (c *cluster) putAutomatic(t *testing.T, end time.Duration) []byte {
	t.Helper()
	cert, key := c.root.leaf(end, c.earlierNames()...)
	c.put(t, "t-tls", map[string][]byte{publicKey: cert, privateKey: key}, map[string]string{v2.TenantLabel: "t"})
	return cert
}

func (c *cluster) useExternal(t *testing.T, kind string, data map[string][]byte) {
	t.Helper()
	c.tenant.Spec.RequestAutoCert = new(false)
	c.tenant.Spec.ExternalCertSecret = []v2.CertificateSecret{{Name: "own", Type: kind}}
	c.put(t, "own", data, nil)
}

func (c *cluster) bundle(t *testing.T, pods ...string) Bundle {
	t.Helper()
	b, err := c.Bundle(t.Context(), c.tenant, append(pods, "t-a-0"))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (b Bundle) file(path string) string {
	for _, f := range slices.Concat(b.CAs, b.Leaves) {
		if f.Path == path {
			return string(f.Data)
		}
	}
	return ""
}

func (b Bundle) restartsFor(other Bundle) bool {
	return !protocol.Content{CAs: b.CAs, Leaves: b.Leaves}.Same(protocol.Content{CAs: other.CAs, Leaves: other.Leaves})
}
