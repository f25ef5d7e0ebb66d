//go:build integration && long

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
)

const tenantChart = "../charts/tenant"

// release installs or upgrades the tenant, with further members of the value "tenant".
func release(tn *lab.Tenant, chart, more string) {
	tn.T.Helper()
	repository, tag, _ := strings.Cut(lab.MinIOImage, ":")
	values := filepath.Join(tn.T.TempDir(), "values.yaml")
	lab.Must(tn.T, os.WriteFile(values, []byte(`
ingress: {api: {enabled: true}, console: {enabled: true}}
tenant:
  name: store
  image: {repository: `+repository+`, tag: `+tag+`}
  metrics: {enabled: true}
  env: [{name: MINIO_CI_CD, value: "on"}]
  pools: [{name: a, servers: 2, volumesPerServer: 2, size: 1Gi}]
  buckets: [{name: first}]
  `+more), 0o600))
	lab.Run(tn.T, "helm", "upgrade", "--install", "store", chart, "--namespace", tn.Namespace, "--values", values)
	mustPlugin(tn, "wait", tn.Name)
}

func rootFile(tn *lab.Tenant) string {
	var secret corev1.Secret
	tn.Read("myminio-env-configuration", &secret)
	return string(secret.Data["config.env"])
}

func TestLongTheTenantChart(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t)
	release(tn, tenantChart, "")
	pod, before, root := tn.Pod("store-a-0"), tn.Snapshot(), rootFile(tn)
	if pod.Spec.Affinity == nil || pod.Spec.Containers[0].Resources.Requests.Memory().IsZero() || pod.Annotations["prometheus.io/scrape"] != "true" {
		t.Errorf("the pod lacks a default: %+v", pod)
	}
	wantText(t, root, `MINIO_ROOT_PASSWORD='\w{32}'$`)
	release(tn, tenantChart, "users: [{name: app, generate: true, policies: [readwrite]}]")
	lab.Must(t, lab.Equal("the root credentials are the same", rootFile(tn) == root, true))
	nothingRestarts(tn, before)
}

func TestLongAnUpgradeFromUpstreamsTenantChartRestartsNothing(t *testing.T) {
	upstream := os.Getenv("UPSTREAM_TENANT_CHART")
	if upstream == "" {
		t.Skip("UPSTREAM_TENANT_CHART does not name a copy of minio/operator's helm/tenant")
	}
	t.Parallel()
	for name, more := range map[string]string{"default credentials": "", "its own": "configSecret: {accessKey: admin, secretKey: 'two words #1'}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tn := lab.NewTenant(t)
			release(tn, upstream, more)
			wantText(t, strings.Join(tn.Get().Status.NotInEffect, " "), `prometheus.io/scrape`)
			before, pods, committed := tn.Snapshot(), podsNow(tn), tn.Get().Status.Config
			// The second upgrade starts from what the first has made.
			for range 2 {
				release(tn, tenantChart, more)
			}
			nothingRestarts(tn, before)
			lab.Must(t, lab.Equal("pods gone", pods.gone(tn), 0))
			lab.Must(t, lab.Equal("generations", tn.Get().Status.Config, committed))
		})
	}
}
