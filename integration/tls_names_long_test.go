//go:build integration && long

package integration

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
)

const kubeletSigner = "signer kubernetes.io/kubelet-serving"

func clustersCA(tn *lab.Tenant) []byte {
	var published corev1.ConfigMap
	tn.Read("kube-root-ca.crt", &published)
	return []byte(published.Data["ca.crt"])
}

// verifies connects to address as a client that asks for name and trusts only ca.
// It does so often, because MinIO picks at random among the certificates that match.
func verifies(address, name string, ca []byte) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	for range 20 {
		conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots, ServerName: name})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := conn.Close(); err != nil {
			return err
		}
	}
	return nil
}

func isDistrusted(address, name string, ca []byte) error {
	_, refused := errors.AsType[*tls.CertificateVerificationError](verifies(address, name, ca))
	return lab.Equal("the certificate is refused for "+name, refused, true)
}

func serverAddress(tn *lab.Tenant) string {
	return fmt.Sprintf("%s:%d", names.PodHost("store-a-0", tn.Name, tn.Namespace, "cluster.local"), names.MinIOPort)
}

func TestLongTheClustersCASignsOnlyOwnNames(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2))
	tn.Object.Spec.RequestAutoCert = nil
	tn.Start()
	address, domain, cluster, step := serverAddress(tn), "."+tn.Namespace+".svc.cluster.local", clustersCA(tn), inOrder(t, tn)

	step("another name takes one restart, and is signed by the tenant's CA", func(t *testing.T, tn *lab.Tenant) {
		before := tn.Snapshot()
		tn.Change(func() {
			tn.Edit(func(tenant *v2.Tenant) {
				tenant.Spec.CertConfig = &v2.CertConfig{DNSNames: []string{"kubernetes.default.svc", "*" + domain}}
			})
		})
		var own corev1.Secret
		tn.Read("store-lockstep-ca", &own)
		lab.Must(t, errors.Join(before.Restarted(1),
			isDistrusted(address, "kubernetes.default.svc", cluster), isDistrusted(address, "database"+domain, cluster),
			verifies(address, "kubernetes.default.svc", own.Data["ca.crt"]),
			verifies(address, "minio"+domain, cluster), verifies(address, "store-console"+domain, cluster),
			servesCertificate(tn, automaticCertificate(tn).Data["public.crt"], cluster)))
	})

	step("a Service that leads to the tenant is signed by the cluster's, with no restart", func(t *testing.T, tn *lab.Tenant) {
		before := tn.Snapshot()
		lab.Must(t, lab.Client.Create(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: tn.Namespace, Name: "extra"}, Spec: corev1.ServiceSpec{
			Selector: map[string]string{v2.TenantLabel: tn.Name}, Ports: []corev1.ServicePort{{Port: 443, TargetPort: intstr.FromInt32(names.MinIOPort)}},
		}}))
		// The operator looks once a minute, and MinIO may first look a minute after its start.
		lab.Within(t, 3*time.Minute, "its name is served", func() error { return verifies(address, "extra"+domain, cluster) })
		lab.Must(t, before.Restarted(0))
	})
}

// The lab's CA plays the new one: each Secret is put into the state in which a rotation would leave it.
func TestLongARotationOfTheClustersCAIsFollowed(t *testing.T) {
	t.Parallel()
	tn, old := lab.NewTenant(t, lab.Pool("a", 2, 2)), newIssuingCA(t, "old")
	tn.Object.Spec.RequestAutoCert = nil
	tn.SetSecret("store-lockstep-ca", old.asOwnCA())
	tn.Start()
	lab.Must(t, servesCertificate(tn, automaticCertificate(tn).Data["public.crt"], []byte(old.pem)))
	before, cluster := tn.Snapshot(), clustersCA(tn)

	tn.Delete("store-lockstep-ca", &corev1.Secret{})
	tn.Change(func() {
		tn.Kubectl("annotate", "secret", "store-tls", "--overwrite", certs.IssuerAnnotation+"="+kubeletSigner)
	})
	lab.Must(t, errors.Join(before.Restarted(1), servesCertificate(tn, automaticCertificate(tn).Data["public.crt"], cluster)))
}

func TestLongTheSTSEndpointFollowsARotation(t *testing.T) {
	lab.Serial(t)
	const host = "sts." + lab.OperatorNamespace + ".svc"
	secret, key := &corev1.Secret{}, client.ObjectKey{Namespace: lab.OperatorNamespace, Name: "sts-tls"}
	// The endpoint keeps a CA of its own once an earlier test has made it take one.
	lab.Run(t, "kubectl", "delete", "secret", "--namespace", key.Namespace, "--ignore-not-found", "sts-lockstep-ca", key.Name)
	lab.Eventually(t, "the endpoint has a signer's certificate", func() error {
		return errors.Join(lab.Client.Get(t.Context(), key, secret), lab.Equal("its issuer", secret.Annotations[certs.IssuerAnnotation], kubeletSigner))
	})
	old, cluster := newIssuingCA(t, "old"), secret.Data["ca.crt"]
	cert, private := old.issue(time.Hour, host+".cluster.local", host, strings.TrimSuffix(host, ".svc"), "sts")
	secret.Data = map[string][]byte{"public.crt": []byte(cert), "private.key": []byte(private), "ca.crt": []byte(old.pem)}
	lab.Must(t, lab.Client.Update(t.Context(), secret))
	lab.Eventually(t, "it is from the cluster's CA again", func() error {
		return errors.Join(lab.Client.Get(t.Context(), key, secret), lab.Equal("the CA", string(secret.Data["ca.crt"]), string(cluster)), verifies(host+".cluster.local:4223", host, cluster))
	})
}
