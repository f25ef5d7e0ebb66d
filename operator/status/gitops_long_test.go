//go:build long

package status

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

func save[T any](t *testing.T, object T) string {
	path := filepath.Join(t.TempDir(), "object.yaml")
	text, err := yaml.Marshal(object)
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLongArgoCDItselfAgrees(t *testing.T) {
	if _, err := exec.LookPath("argocd"); err != nil {
		t.Skip("argocd is not on PATH")
	}
	t.Setenv("KUBECONFIG", os.DevNull)
	health := func(tenant *v2.Tenant, config map[string]string) string {
		settings := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "argocd-cm"}, Data: config}
		out, err := exec.CommandContext(t.Context(), "argocd", "admin", "settings", "resource-overrides", "health",
			save(t, tenant), "--argocd-cm-path", save(t, settings)).CombinedOutput()
		found := regexp.MustCompile(`STATUS: (\w+)`).FindSubmatch(out)
		if err != nil || found == nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(found[1])
	}
	judgeEachState(t, func(tenant *v2.Tenant, _ map[string]any) (own, documented string) {
		return health(tenant, nil), health(tenant, documentedConfig(t))
	})
}
