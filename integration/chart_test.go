//go:build integration && long

package integration

import (
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// upgradeChart sets the chart's values to its defaults plus the given ones, and
// waits until only the new operator is left.
func upgradeChart(t testing.TB, values ...string) {
	t.Helper()
	args := []string{"upgrade", "--install", "--reset-values", "--wait", "--namespace", lab.OperatorNamespace, lab.Release, "../charts/lockstep"}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	lab.Run(t, "helm", args...)
	lab.Eventually(t, "the old operator is gone", func() error {
		return lab.Equal("pods", len(strings.Fields(lab.Run(t, "kubectl", "get", "pods", "--namespace", lab.OperatorNamespace, "--output", "name"))), 1)
	})
}

func TestLongChartLifecycle(t *testing.T) {
	lab.Serial(t)
	const pod, repository = "store-a-0", "lockstep.local/lockstep"
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1)).Start()
	t.Cleanup(func() { upgradeChart(t) })
	templateHas := func(image string) error {
		var set appsv1.StatefulSet
		tn.Read("store-a", &set)
		return lab.Equal("image", set.Spec.Template.Spec.InitContainers[0].Image, image)
	}

	t.Run("a new operator restarts no tenant, and updates the CRD", func(t *testing.T) {
		tn := tn.In(t)
		before := tn.Snapshot()
		lab.Run(t, "kubectl", "patch", "crd", "tenants.minio.min.io", "--field-manager", "helm", "--type", "json",
			"--patch", `[{"op":"remove","path":"/spec/versions/0/additionalPrinterColumns"}]`)
		// The next release's agent does not exist, which must not matter yet.
		upgradeChart(t, "agentImage="+repository+":broken", "image.pullPolicy=Never")
		lab.Eventually(t, "the template has the new image", func() error { return templateHas(repository + ":broken") })
		lab.Consistently(t, 2*time.Second, "nothing restarts", func() error { return before.Restarted(0) })
		column := tn.Kubectl("get", "crd", "tenants.minio.min.io", "--output", "jsonpath={.spec.versions[0].additionalPrinterColumns[0].name}")
		lab.Must(t, lab.Equal("the first column", column, "Ready"))
	})

	t.Run("rollout restart takes the new agent, and a rollback repairs a bad one", func(t *testing.T) {
		tn := tn.In(t)
		tn.Kubectl("rollout", "restart", "statefulset/store-a")
		lab.Eventually(t, "the new pod cannot start", func() error {
			return lab.Equal("waiting", strings.Contains(tn.Kubectl("get", "pods"), "ErrImageNeverPull"), true)
		})
		// Back to a good image, now with rights to this namespace alone.
		upgradeChart(t, "watchedNamespaces={"+tn.Namespace+"}", "autoCert.signer=none")
		tn.WaitReady()
		lab.Must(t, lab.Equal("the pod's image", tn.Pod(pod).Spec.InitContainers[0].Image, repository+":dev"))
	})

	t.Run("an operator with only Roles can turn TLS on", func(t *testing.T) {
		tn := tn.In(t)
		lab.Must(t, lab.Equal("cluster-wide grants", lab.Run(t, "kubectl", "get", "clusterrolebindings", "--selector", "app.kubernetes.io/name=lockstep", "--output", "name"), ""))
		tn.Change(func() { tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.RequestAutoCert = nil }) })
		secret := automaticCertificate(tn)
		lab.Must(t, servesCertificate(tn, secret.Data["public.crt"], secret.Data["ca.crt"]))
	})

	t.Run("uninstalling keeps the tenant serving", func(t *testing.T) {
		tn := tn.In(t)
		before := tn.Snapshot()
		lab.Run(t, "helm", "uninstall", "--wait", "--namespace", lab.OperatorNamespace, lab.Release)
		waitServiceAnswers(tn)
		lab.Must(t, errors.Join(before.Restarted(0), lab.Equal("being deleted", tn.Get().DeletionTimestamp != nil, false)))
	})
}
