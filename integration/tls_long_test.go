//go:build integration && long

package integration

import (
	"strings"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
)

func TestLongTLSWhenNoSignerIssues(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	// The kubelet-serving signer refuses this subject, and nothing answers for EKS's.
	tn.Object.Spec.RequestAutoCert, tn.Object.Spec.CertConfig = nil, &v2.CertConfig{OrganizationName: []string{"example"}}
	tn.Start()
	secret := automaticCertificate(tn)
	lab.Must(t, servesCertificate(tn, secret.Data["public.crt"], secret.Data["ca.crt"]))
	if why := secret.Annotations[certs.IssuerAnnotation]; !strings.Contains(why, "organization") || !strings.Contains(why, "did not issue") {
		t.Errorf("the Secret does not say why it has a CA of its own: %s", why)
	}
}
