package charts

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type ruleFile struct {
	Groups []struct {
		Rules []struct {
			Alert, For  string
			Annotations map[string]string
		}
	}
}

// tool runs a program that "make unit" installs.
func tool(t *testing.T, program string, args ...string) (string, error) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not on PATH; make unit installs it", program)
	}
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	return string(out), err
}

func readFile(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAlertRules(t *testing.T) {
	if out, err := tool(t, "promtool", "test", "rules", "testdata/alerts_test.yaml"); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestEveryAlertHasATestAndARunbook(t *testing.T) {
	var file ruleFile
	if err := yaml.Unmarshal([]byte(readFile(t, "lockstep/files/alerts.yaml")), &file); err != nil {
		t.Fatal(err)
	}
	tests, manual := readFile(t, "testdata/alerts_test.yaml"), readFile(t, "../docs/tasks/monitor.md")
	for _, rule := range file.Groups[0].Rules {
		if !strings.Contains(tests, `alertname="`+rule.Alert+`"`) || !strings.Contains(manual, rule.Alert) {
			t.Errorf("%s lacks a test, or a row in the manual", rule.Alert)
		}
		page, anchor, _ := strings.Cut(rule.Annotations["runbook_url"], "#")
		text := readFile(t, filepath.Join("..", page))
		if anchor != "" && !regexp.MustCompile(`(?im)^## `+strings.ReplaceAll(anchor, "-", " ")+`$`).MatchString(text) {
			t.Errorf("%s has no heading %s", page, anchor)
		}
	}
}

func TestMonitoringFollowsTheCRDsAndTheValues(t *testing.T) {
	render := func(args ...string) (string, error) {
		return tool(t, "helm", append([]string{"template", "lockstep", "lockstep", "--show-only", "templates/monitoring.yaml"}, args...)...)
	}
	if out, err := render(); err != nil || strings.Contains(out, "apiVersion: monitoring.coreos.com") || !strings.Contains(out, "grafana_dashboard") {
		t.Fatalf("without the CRDs: %v: %.2000s", err, out)
	}
	const crds = "--api-versions=monitoring.coreos.com/v1/PodMonitor,monitoring.coreos.com/v1/PrometheusRule"
	out, err := render(crds, "--set=monitoring.labels.release=main,monitoring.alerts.disabled={LockstepAgentDown},"+
		"monitoring.alerts.for.LockstepBarrierStuck=77m,monitoring.alerts.runbookURL=https://wiki.example.com/lockstep/")
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for text, want := range map[string]int{
		"kind: PodMonitor": 2, "kind: PrometheusRule": 1, "release: main": 3, "LockstepAgentDown": 0, "for: 77m": 1,
		"runbook_url: https://wiki.example.com/lockstep/quorum.md#drives-are-offline": 2,
	} {
		if got := strings.Count(out, text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
	if out, err := render(crds, "--set=monitoring.alerts.disabled={Typo}"); err == nil || !strings.Contains(out, "no alert Typo") {
		t.Errorf("an unknown alert: %v: %.500s", err, out)
	}
}
