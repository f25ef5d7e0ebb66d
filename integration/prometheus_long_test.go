//go:build integration && long

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/operator/addons/scrape"
)

// prometheus is a real one on the lab's node. The lab has no Prometheus
// operator, so this file does its part: it turns objects into configuration.
type prometheus struct {
	dir, address string
	process      *os.Process
	began        time.Time
	// monitors are the jobs that follow from the chart's PodMonitors.
	monitors []json.RawMessage
}

type podMonitor struct {
	Selector          metav1.LabelSelector
	NamespaceSelector struct{ MatchNames []string }
	Endpoints         []struct {
		Port        string
		HonorLabels bool
		Relabelings []struct {
			TargetLabel, Replacement string
			SourceLabels             []string
		}
	} `json:"podMetricsEndpoints"`
}

// jsonf is Sprintf with every argument as JSON.
func jsonf(t testing.TB, format string, args ...any) json.RawMessage {
	texts := make([]any, len(args))
	for i, arg := range args {
		text, err := json.Marshal(arg)
		lab.Must(t, err)
		texts[i] = text
	}
	return fmt.Appendf(nil, format, texts...)
}

func (m podMonitor) job(t testing.TB, name string) json.RawMessage {
	endpoint, namespaces := m.Endpoints[0], m.NamespaceSelector.MatchNames
	if namespaces == nil {
		namespaces = []string{lab.OperatorNamespace}
	}
	rules := []json.RawMessage{
		jsonf(t, `{"action": "keep", "source_labels": ["__meta_kubernetes_pod_container_port_name"], "regex": %s}`, endpoint.Port),
		jsonf(t, `{"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"}`),
		jsonf(t, `{"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"}`),
	}
	for _, r := range endpoint.Relabelings {
		if r.Replacement != "" {
			rules = append(rules, jsonf(t, `{"target_label": %s, "replacement": %s}`, r.TargetLabel, r.Replacement))
		} else {
			rules = append(rules, jsonf(t, `{"target_label": %s, "source_labels": %s}`, r.TargetLabel, r.SourceLabels))
		}
	}
	return jsonf(t, `{"job_name": %s, "honor_labels": %s, "relabel_configs": %s, "kubernetes_sd_configs": [
		{"role": "pod", "kubeconfig_file": %s, "namespaces": {"names": %s}, "selectors": [{"role": "pod", "label": %s}]}]}`,
		name, endpoint.HonorLabels, rules, os.Getenv("KUBECONFIG"), namespaces, metav1.FormatLabelSelector(&m.Selector))
}

// startPrometheus takes its monitors and rules from the chart, and returns the chart's dashboard too.
func startPrometheus(tn *lab.Tenant, values ...string) (p *prometheus, dashboard string) {
	t := tn.T
	free, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	p = &prometheus{dir: t.TempDir(), address: free.Addr().String(), began: time.Now()}
	rendered := lab.Run(t, "helm", "template", lab.Release, "../charts/lockstep", "--namespace", lab.OperatorNamespace, "--show-only", "templates/monitoring.yaml",
		"--api-versions", "monitoring.coreos.com/v1/PodMonitor,monitoring.coreos.com/v1/PrometheusRule",
		"--set", strings.Join(append(values, "watchedNamespaces={"+tn.Namespace+"}"), ","))
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var object struct {
			Kind     string
			Metadata metav1.ObjectMeta
			Spec     json.RawMessage
			Data     map[string]string
		}
		lab.Must(t, yaml.Unmarshal([]byte(document), &object))
		switch object.Kind {
		case "PodMonitor":
			var monitor podMonitor
			lab.Must(t, json.Unmarshal(object.Spec, &monitor))
			p.monitors = append(p.monitors, monitor.job(t, object.Metadata.Name))
		case "PrometheusRule":
			p.write(t, "rules.yaml", object.Spec)
		case "ConfigMap":
			dashboard = object.Data["lockstep.json"]
		}
	}
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file", p.configure(t, nil), "--storage.tsdb.path", p.dir+"/data",
		"--web.listen-address", p.address, "--log.level", "warn")
	cmd.Stderr = os.Stderr
	lab.Must(t, errors.Join(free.Close(), cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() })
	p.process = cmd.Process
	return p, dashboard
}

func (p *prometheus) write(t testing.TB, name string, data []byte) string {
	path := filepath.Join(p.dir, name)
	lab.Must(t, os.WriteFile(path, data, 0o600))
	return path
}

func (p *prometheus) configure(t testing.TB, jobs []json.RawMessage) string {
	return p.write(t, "prometheus.yaml", jsonf(t, `{"global": {"scrape_interval": "2s", "evaluation_interval": "2s"}, "rule_files": ["rules.yaml"], "scrape_configs": %s}`,
		slices.Concat(p.monitors, jobs)))
}

func scrapeConfigs(tn *lab.Tenant) []scrape.Config {
	var list struct{ Items []scrape.Config }
	lab.Must(tn.T, json.Unmarshal([]byte(tn.Kubectl("get", "scrapeconfigs.monitoring.coreos.com", "-o", "json")), &list))
	return list.Items
}

// followScrapeConfigs adds a job for each of the namespace's ScrapeConfigs, as they and their Secrets are now.
func (p *prometheus) followScrapeConfigs(tn *lab.Tenant) {
	value := func(ref corev1.SecretKeySelector) []byte {
		var secret corev1.Secret
		tn.Read(ref.Name, &secret)
		return secret.Data[ref.Key]
	}
	var jobs []json.RawMessage
	for _, c := range scrapeConfigs(tn) {
		tls := json.RawMessage("{}")
		if config := c.Spec.TLSConfig; config != nil {
			tls = jsonf(tn.T, `{"ca_file": %s, "server_name": %s}`, p.write(tn.T, c.Name+".crt", value(config.CA.Secret)), config.ServerName)
		}
		jobs = append(jobs, jsonf(tn.T, `{"job_name": %s, "scheme": %s, "metrics_path": %s, "static_configs": %s, "tls_config": %s, "authorization": {"credentials": %s}}`,
			"scrapeConfig/"+c.Name, strings.ToLower(c.Spec.Scheme), c.Spec.MetricsPath, c.Spec.StaticConfigs, tls, string(value(c.Spec.Authorization.Credentials))))
	}
	p.configure(tn.T, jobs)
	lab.Must(tn.T, p.process.Signal(syscall.SIGHUP))
}

// answers checks that the query has a result now.
func (p *prometheus) answers(query string) error {
	return p.ask("query", url.Values{"query": {query}})
}

// answered checks that it has had one at some time.
func (p *prometheus) answered(query string) error {
	return p.ask("query_range", url.Values{"query": {query}, "start": {fmt.Sprint(p.began.Unix())}, "end": {fmt.Sprint(time.Now().Unix())}, "step": {"1"}})
}

func (p *prometheus) ask(endpoint string, form url.Values) error {
	code, body, err := lab.Fetch("http://"+p.address+"/api/v1/"+endpoint+"?"+form.Encode(), nil)
	if err != nil {
		return err
	}
	var answer struct {
		Data struct{ Result []json.RawMessage }
	}
	if code != http.StatusOK || json.Unmarshal([]byte(body), &answer) != nil || len(answer.Data.Result) == 0 || strings.Contains(body, `"NaN"`) {
		return fmt.Errorf("%s: %.300s", form.Get("query"), body)
	}
	return nil
}
