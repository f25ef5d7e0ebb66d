//go:build integration && long

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/operator/addons/scrape"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// installKind stands in for one of the Prometheus operator's CRDs, without its schema.
func installKind(t testing.TB, kind, plural, version string) {
	name := plural + ".monitoring.coreos.com"
	_, err := lab.Command(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s},
  spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: %s, plural: %s}, versions: [
    {name: %s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		name, kind, plural, version), "kubectl", "apply", "-f", "-")
	lab.Must(t, err)
	t.Cleanup(func() { lab.Run(t, "kubectl", "delete", "crd", name) })
	lab.Run(t, "kubectl", "wait", "--for", "condition=Established", "crd/"+name)
}

// dashboardQueries returns them as Grafana would send them for the tenant.
func dashboardQueries(tn *lab.Tenant, text string) []string {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct{ List []struct{ Query string } }
	}
	lab.Must(tn.T, json.Unmarshal([]byte(strings.NewReplacer("$namespace", tn.Namespace, "$tenant", tn.Name, "$__rate_interval", "1m").Replace(text)), &dashboard))
	var queries []string
	for _, variable := range dashboard.Templating.List {
		if parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); parts != nil {
			queries = append(queries, fmt.Sprintf("count by (%s) (%s)", parts[2], parts[1]))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

func TestLongMonitoring(t *testing.T) {
	t.Parallel()
	const pod = "store-a-0"
	tn := lab.NewTenant(t, lab.Pool("a", 1, 4))
	tn.Object.Spec.RequestAutoCert, tn.Object.Spec.PrometheusOperator = new(true), &apiextensionsv1.JSON{Raw: []byte("true")}
	tn.Start()
	p, dashboard := startPrometheus(tn, "monitoring.alerts.for.LockstepBarrierStuck=8s")
	ours := fmt.Sprintf(`namespace=%q, tenant=%q`, tn.Namespace, tn.Name)
	step := inOrder(t, tn)
	answers := func(t testing.TB, query string) {
		t.Helper()
		lab.Eventually(t, "Prometheus has "+query, func() error { return p.answers(query) })
	}
	warns := func(tn *lab.Tenant, text string) {
		lab.Eventually(tn.T, "the tenant is ready, and warns of "+text, func() error {
			tenant := tn.Get()
			c := meta.FindStatusCondition(tenant.Status.Conditions, scrape.Condition)
			if c == nil || c.Reason != scrape.NoPrometheus || !strings.Contains(c.Message, text) {
				return fmt.Errorf("the condition is %+v", c)
			}
			return lab.HasCondition(tenant, v2.ConditionReady)
		})
	}
	// An edit of the paths also spares the test the operator's minute between two looks.
	setPaths := func(tn *lab.Tenant, paths ...string) {
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.PrometheusOperatorScrapeMetricsPaths = paths })
	}
	const cluster, node = "/minio/v2/metrics/cluster", "/minio/metrics/v3/system/process"

	warns(tn, "no ScrapeConfig kind")
	installKind(t, "ScrapeConfig", "scrapeconfigs", "v1alpha1")
	installKind(t, "Prometheus", "prometheuses", "v1")

	step("a Prometheus in another namespace scrapes MinIO", func(t *testing.T, tn *lab.Tenant) {
		before := tn.Snapshot()
		setPaths(tn, cluster, node, "/minio/v2/metrics/bucket")
		warns(tn, "no Prometheus or PrometheusAgent")
		_, err := lab.Command(`{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {namespace: default, name: main},
  spec: {scrapeConfigSelector: {}, scrapeConfigNamespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+tn.Namespace+`}}}}`, "kubectl", "apply", "-f", "-")
		lab.Must(t, err)
		setPaths(tn, cluster, node)
		tn.WaitCondition(scrape.Condition)
		lab.Must(t, errors.Join(lab.Equal("jobs", len(scrapeConfigs(tn)), 2), before.Restarted(0)))
		answers(t, `lockstep_phase{phase="serving", pod="`+pod+`", `+ours+`} == 1`)
		p.followScrapeConfigs(tn)
		answers(t, `minio_cluster_drive_online_total{job="store-minio-job-0", `+ours+`} == 4`)
		answers(t, `minio_system_process_uptime_seconds{job="store-minio-job-1"}`)
		answers(t, `lockstep_tenant_quorum_margin_drives{`+ours+`} == 1`)
		answers(t, `absent(ALERTS{`+ours+`})`)
	})

	step("a stuck barrier fires its alert, and the token follows the password", func(t *testing.T, tn *lab.Tenant) {
		stuck := `ALERTS{alertname="LockstepBarrierStuck", alertstate="firing", ` + ours + `}`
		tn.Change(func() {
			thaw := tn.FreezeAgent(pod)
			tn.Password = "another-root-password"
			tn.SetConfig()
			answers(t, stuck)
			answers(t, `up{job="store-minio-job-0"} == 1`)
			thaw()
		})
		answers(t, "absent("+stuck+")")
		answers(t, `up{job="store-minio-job-0"} == 0`)
		p.followScrapeConfigs(tn)
		answers(t, `up{job="store-minio-job-0"} == 1`)
	})

	step("every query of the dashboard has data", func(t *testing.T, tn *lab.Tenant) {
		queries := dashboardQueries(tn, dashboard)
		lab.Must(t, lab.Equal("there are queries", len(queries) > 30, true))
		for _, query := range queries {
			// The change has only just ended, and its pause is yet to be scraped.
			lab.Eventually(t, "a query has data", func() error { return p.answered(query) })
		}
		agent, err := tn.AgentMetrics(pod)
		lab.Must(t, err)
		_, operator, err := lab.Fetch("http://"+lab.Run(t, "kubectl", "get", "pods", "-n", lab.OperatorNamespace, "-o", "jsonpath={.items[0].status.podIP}")+":8080/metrics", nil)
		lab.Must(t, err)
		own := regexp.MustCompile(`(?m)^(# \w+ )?lockstep_.*\n`).FindAllString(agent+operator, -1)
		_, err = lab.Command(strings.Join(own, ""), "promtool", "check", "metrics")
		lab.Must(t, err)
	})

	step("turned off, it leaves no job and no token", func(t *testing.T, tn *lab.Tenant) {
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.PrometheusOperator = nil })
		lab.Eventually(t, "the condition is gone", func() error {
			return lab.Equal("condition", meta.FindStatusCondition(tn.Get().Status.Conditions, scrape.Condition), nil)
		})
		var secret corev1.Secret
		tn.Read(scrape.SecretName(tn.Object), &secret)
		lab.Must(t, errors.Join(lab.Equal("jobs", len(scrapeConfigs(tn)), 0), lab.Equal("keys", len(secret.Data), 0)))
	})
}
