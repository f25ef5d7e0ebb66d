//go:build integration

package integration

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// servesCertificate checks that every pod shows the Secret's certificate to a client that trusts only ca.
func servesCertificate(tn *lab.Tenant, certPEM []byte, ca []byte) error {
	want, err := certutil.ParseCertsPEM(certPEM)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	for _, pod := range tn.PodNames() {
		conn, err := tls.Dial("tcp", fmt.Sprintf("%s:%d", names.PodHost(pod, tn.Name, tn.Namespace, "cluster.local"), names.MinIOPort), &tls.Config{RootCAs: roots})
		if err != nil {
			return err
		}
		got := conn.ConnectionState().PeerCertificates[0]
		if err := errors.Join(conn.Close(), lab.Equal(pod+" shows the certificate", got.Equal(want[0]), true)); err != nil {
			return err
		}
	}
	return nil
}

func automaticCertificate(tn *lab.Tenant) *corev1.Secret {
	tn.T.Helper()
	secret := &corev1.Secret{}
	tn.Read(tn.Object.AutoCertSecretName(), secret)
	return secret
}

func TestTLS(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2))
	tn.Object.Spec.RequestAutoCert = nil
	tn.Start()
	var cluster corev1.ConfigMap
	tn.Read("kube-root-ca.crt", &cluster)
	clusterCA := []byte(cluster.Data["ca.crt"])

	load := tn.StartLoad()

	t.Run("the automatic certificate is from the cluster's CA, and a change goes through", func(t *testing.T) {
		tn := tn.In(t)
		lab.Must(t, servesCertificate(tn, automaticCertificate(tn).Data["public.crt"], clusterCA))
		before := tn.Snapshot()
		tn.Change(func() { tn.SetConfig(lab.PublicMetrics) })
		lab.Must(t, errors.Join(tn.MetricsAnswer(http.StatusOK), before.Restarted(1)))
	})

	t.Run("a new pool is one restart, on the same certificate", func(t *testing.T) {
		tn := tn.In(t)
		before, certificate := tn.Snapshot(), automaticCertificate(tn).Data["public.crt"]
		tn.Change(func() {
			tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Pools = append(tenant.Spec.Pools, lab.Pool("b", 1, 4)) })
		})
		lab.Must(t, errors.Join(before.Restarted(1), servesCertificate(tn, certificate, clusterCA)))
	})

	t.Run("an external certificate is checked first, and then takes one restart", func(t *testing.T) {
		tn := tn.In(t)
		before, service := tn.Snapshot(), "minio."+tn.Namespace+".svc.cluster.local"
		issue := func(hosts ...string) []byte {
			chain, key, err := certutil.GenerateSelfSignedCertKey(service, nil, hosts)
			lab.Must(t, err)
			tn.SetSecret("own", map[string]string{"tls.crt": string(chain), "tls.key": string(key)})
			return chain
		}
		issue()
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Spec.RequestAutoCert, tenant.Spec.ExternalCertSecret = new(false), []v2.CertificateSecret{{Name: "own"}}
		})
		wildcard := names.PodHost("*", tn.Name, tn.Namespace, "cluster.local")
		tn.WaitCondition(v2.ConditionStalled, wildcard)
		lab.Must(t, before.Restarted(0))

		// The load's client knows only the old CA.
		load.Stop()
		var chain []byte
		tn.Change(func() { chain = issue(wildcard) })
		lab.Must(t, errors.Join(before.Restarted(1), servesCertificate(tn, chain, chain)))
		tn.Change(func() { tn.SetConfig() })
		lab.Must(t, errors.Join(before.Restarted(2), tn.MetricsAnswer(http.StatusForbidden)))
	})

	t.Run("TLS goes off with one restart, and the Service's port follows", func(t *testing.T) {
		tn := tn.In(t)
		before := tn.Snapshot()
		tn.Change(func() { tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.ExternalCertSecret = nil }) })
		lab.Must(t, errors.Join(before.Restarted(1), lab.Equal("ports", len(liveService(tn, "minio").Spec.Ports), 1)))
		waitServiceAnswers(tn)
	})
	load.Finish()
}
