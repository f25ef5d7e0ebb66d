//go:build integration && long

package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
)

func TestLongDeletedCertificateIsServedAnewWithNoRestart(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	tn.Object.Spec.RequestAutoCert = nil
	tn.Start()
	before, old := tn.Snapshot(), automaticCertificate(tn)
	tn.Delete(old.Name, &corev1.Secret{})
	tn.Kubectl("wait", "--for=create", "secret/"+old.Name)
	renewed := automaticCertificate(tn).Data["public.crt"]
	lab.Must(t, lab.Equal("it is the old one", string(renewed) == string(old.Data["public.crt"]), false))
	// MinIO may first look at its files a minute after it starts.
	lab.Eventually(t, "the new certificate is served", func() error {
		return servesCertificate(tn, renewed, old.Data["ca.crt"])
	})
	lab.Must(t, before.Restarted(0))
}
