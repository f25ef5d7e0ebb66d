//go:build integration && long

package integration

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lockstep.local/lockstep/integration/lab"
)

// migrationGuide runs the manual's own commands, with the variables that it names.
type migrationGuide struct {
	t   testing.TB
	env []string
}

// run runs the first block of commands below a heading.
func (g migrationGuide) run(heading string) {
	g.t.Helper()
	pages, _ := filepath.Glob("../docs/tasks/migrate*.md")
	for _, page := range pages {
		text, err := os.ReadFile(page)
		lab.Must(g.t, err)
		if block := regexp.MustCompile("(?s)\n#+ (?:\\d\\. )?" + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(text); block != nil {
			g.t.Logf("%s:\n%s", heading, lab.Run(g.t, "env", slices.Concat(g.env, []string{"bash", "-euo", "pipefail", "-c", string(block[1])})...))
			return
		}
	}
	g.t.Fatalf("the guide has no commands under %q", heading)
}

const oldChartObjects = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: minio-operator}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: minio-operator}
spec:
  selector: {matchLabels: {name: minio-operator}}
  template:
    metadata: {labels: {name: minio-operator}}
    spec: {containers: [{name: operator, image: "lab.local/pause:1"}]}
`

// oldChart writes a chart that, like minio/operator's, has the CRDs as plain templates.
func oldChart(t testing.TB) string {
	dir := t.TempDir()
	files := map[string]string{
		"Chart.yaml":              "{apiVersion: v2, name: operator, version: 7.1.1}",
		"templates/operator.yaml": oldChartObjects,
		"templates/crds.yaml":     `{{ if .Values.crds }}{{ range $_, $crd := .Files.Glob "crds-*" }}{{ "\n---\n" }}{{ toString $crd }}{{ end }}{{ end }}`,
	}
	crds, _ := filepath.Glob("../charts/lockstep/files/*.min.io_*.yaml")
	for _, path := range crds {
		crd, err := os.ReadFile(path)
		lab.Must(t, err)
		files["crds-"+filepath.Base(path)] = strings.Replace(string(crd), "helm.sh/resource-policy: keep", "operator.min.io/version: v7.1.1", 1)
	}
	lab.Must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	for name, text := range files {
		lab.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func TestLongMigrationKeepsTheCRD(t *testing.T) {
	lab.Serial(t)
	// Without its Secret the tenant starts no server, and still shows whether the CRD went.
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	lab.Must(t, lab.Client.Create(t.Context(), tn.Object.DeepCopy()))
	uid := tn.Get().UID
	guide := migrationGuide{t, []string{"OLD_NS=" + tn.Namespace, "OLD_RELEASE=operator", "CHART=../charts/lockstep"}}
	chart := oldChart(t)
	old := func(args ...string) (string, error) {
		return lab.Command("", "helm", slices.Concat(args, []string{"--namespace", tn.Namespace})...)
	}
	mustOld := func(args ...string) {
		_, err := old(args...)
		lab.Must(t, err)
	}
	deleteCRD := func() error {
		_, err := lab.Command("", "kubectl", "delete", "crd", "tenants.minio.min.io", "--dry-run=server")
		return err
	}
	t.Cleanup(func() { guide.run("Install Lockstep") })

	lab.Run(t, "helm", "uninstall", "--wait", "--namespace", lab.OperatorNamespace, lab.Release)
	mustOld("install", "operator", chart, "--set", "crds=true", "--take-ownership", "--force-conflicts")
	lab.Eventually(t, "nothing guards the CRD", deleteCRD)

	guide.run("Stop minio/operator")
	guide.run("Install Lockstep")
	guide.run("See that the CRD is guarded")
	out, err := old("uninstall", "operator")
	t.Logf("the uninstall that the guide warns of: %s %v", out, err)
	lab.Must(t, errors.Join(lab.Equal("the tenant", tn.Get().UID, uid), lab.Equal("the CRD is guarded", deleteCRD() != nil, true)))

	tn.Kubectl("delete", "secret", "--selector", "owner=helm")
	mustOld("install", "operator", chart)
	guide.run("Remove minio/operator")
	releases, err := old("list", "--short")
	lab.Must(t, errors.Join(err, lab.Equal("releases", releases, ""), lab.Equal("deployments", tn.Kubectl("get", "deployments", "--output", "name"), ""),
		lab.Equal("the tenant", tn.Get().UID, uid)))
}

func TestLongChartTakesTheOldSettings(t *testing.T) {
	t.Parallel()
	const values = `
env: [{name: WATCHED_NAMESPACE, value: "a,b"}, {name: CLUSTER_DOMAIN, value: example.internal}, {name: MONITORING_INTERVAL, value: "5"}]
runtimeClassName: sandbox
initContainers: [{name: first, image: first}]
volumes: [{name: extra, emptyDir: {}}]
volumeMounts: [{name: extra, mountPath: /extra}]
serviceAccountAnnotations: {example.com/role: storage}`
	render := func(template string) string {
		text, err := lab.Command(values, "helm", "template", "other", "../charts/lockstep", "--values", "-", "--show-only", "templates/"+template)
		lab.Must(t, err)
		return text
	}
	// Server-side apply, which Helm 4 uses, refuses a variable that is named twice.
	text, err := lab.Command(render("deployment.yaml"), "kubectl", "apply", "--server-side", "--dry-run=server", "--filename", "-", "--output",
		`jsonpath={..runtimeClassName} {..initContainers[0].name} {..volumes[?(@.name=="extra")].name} {..volumeMounts[?(@.name=="extra")].mountPath} {..env[?(@.name=="WATCHED_NAMESPACE")].value}`)
	lab.Must(t, errors.Join(err, lab.Equal("the Deployment", text, "sandbox first extra /extra a,b"),
		lab.Equal("the account is annotated", strings.Contains(render("rbac.yaml"), "example.com/role: storage"), true)))
}
