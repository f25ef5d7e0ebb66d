package charts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/config/envfile"
	"lockstep.local/lockstep/operator/render"
)

func renderTenantChart(t *testing.T, values, template string) (string, error) {
	file := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(file, []byte(values), 0o600); err != nil {
		t.Fatal(err)
	}
	return tool(t, "helm", "template", "release", "tenant", "--values", file, "--show-only", "templates/"+template)
}

func renderedAs[T any](t *testing.T, values, template string) (object T) {
	t.Helper()
	text, err := renderTenantChart(t, values, template)
	if err == nil {
		err = yaml.UnmarshalStrict([]byte(text), &object)
	}
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return object
}

func TestTheTenantChartTakesOurFields(t *testing.T) {
	tenant := renderedAs[v2.Tenant](t, `
tenant:
  configSecret: {existingSecret: true}
  metrics: {enabled: true}
  stopped: true
  restart: {windows: [{schedule: "0 2 * * 0", duration: 2h}]}
  policies: [{name: p, document: {Version: "2012-10-17"}}]
  users: [{name: app, generate: true}]
  buckets: [{name: b, quota: 1Gi, lifecycle: []}]
  pools:
    - {name: old, decommission: true, resources: {limits: {memory: 8Gi}}, affinity: {nodeAffinity: {}}}
    - {servers: 8}
`, "tenant.yaml")
	s := tenant.Spec
	if !s.Stopped || len(tenant.Windows()) != 1 || len(s.Policies) != 1 || !s.Users[0].Generate || s.Buckets[0].Lifecycle == nil || !s.Pools[0].Decommission {
		t.Errorf("the spec is %+v", s)
	}
	if own := s.Pools[0]; own.Resources.Requests != nil || own.Affinity.PodAntiAffinity != nil {
		t.Errorf("a pool's own settings got the defaults too: %+v", own)
	}
	plain := s.Pools[1]
	if plain.Resources.Requests.Memory().IsZero() || plain.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm.LabelSelector.MatchLabels[v2.PoolLabel] != "ss-1" {
		t.Errorf("a pool without settings is %+v", plain)
	}
	if idle := render.NotInEffect(&tenant); idle != nil {
		t.Errorf("%v reach no pod", idle)
	}
	delete(tenant.Annotations, v2.PropagateAnnotationsAnnotation)
	if idle := render.NotInEffect(&tenant); len(idle) != 4 {
		t.Errorf("as minio/operator's chart has them, %v are said to have no effect", idle)
	}
}

func TestARootPasswordStaysText(t *testing.T) {
	for value, want := range map[string]string{`"plain-password"`: "plain-password", `'a"b\c $(d) it''s #e'`: `a"b\c $(d) it's #e`, `123456789012`: "123456789012"} {
		secret := renderedAs[corev1.Secret](t, "tenant: {configSecret: {secretKey: "+value+"}}", "secrets.yaml")
		vars, err := envfile.Parse([]byte(secret.StringData["config.env"]))
		if err != nil || len(vars) != 2 || vars[1].Value != want {
			t.Errorf("%s gives %+v, %v", value, vars, err)
		}
	}
}

func TestTheTenantChartRefusesWithTheCause(t *testing.T) {
	for values, cause := range map[string]string{
		`{}`: "secretKey",
		`tenant: {configSecret: {secretKey: "a\nMINIO_X=b"}}`:                                           "line break",
		`tenant: {configSecret: {existingSecret: true}, pools: [{storageClass: fast}]}`:                 "storageClass",
		`tenant: {configSecret: {existingSecret: true}, buckets: [{name: b, lifecycle: [{prefx: a}]}]}`: "prefx",
		`{tenant: {configSecret: {existingSecret: true}}, httpRoute: {api: {enabled: true}}}`:           "parentRefs",
	} {
		if out, err := renderTenantChart(t, values, "tenant.yaml"); err == nil || !strings.Contains(out, cause) {
			t.Errorf("%s gives %v: %s", values, err, out)
		}
	}
}

func TestRoutesLeadToTheTenantsServices(t *testing.T) {
	out, err := renderTenantChart(t, `
tenant: {configSecret: {existingSecret: true}, features: {bucketDNS: true}, services: {console: {name: ui}}}
ingress: {api: {enabled: true, host: s3.example.com}}
httpRoute: {console: {enabled: true, parentRefs: [{name: gateway}]}}
`, "routes.yaml")
	flat := strings.Join(strings.Fields(out), " ")
	for _, want := range []string{"host: '*.s3.example.com'", "name: minio port: name: https-minio", "backendRefs: - name: ui port: 9443"} {
		if err != nil || !strings.Contains(flat, want) {
			t.Errorf("%q is not in %s (%v)", want, out, err)
		}
	}
}
