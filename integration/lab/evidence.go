//go:build integration

package lab

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"lockstep.local/lockstep/internal/names"
)

// keepLogs links each container's log to where it outlives its pod.
func keepLogs() {
	for range time.Tick(time.Second) {
		linkLogs()
	}
}

func linkLogs() {
	_ = os.MkdirAll(labPath("ram", "logs"), 0o700)
	logs, _ := filepath.Glob(labPath("ram", "pods", "*", "*", "*.log"))
	further, _ := filepath.Glob(labPath("ram", "node-*", "pods", "*", "*", "*.log"))
	for _, log := range append(logs, further...) {
		// From NAMESPACE_POD_UID/CONTAINER/N.log. The link exists on all but the first try.
		_, name, _ := strings.Cut(strings.TrimPrefix(log, labPath("ram")), "/pods/")
		name = strings.ReplaceAll(name, "/", "_")
		_ = os.Link(log, labPath("ram", "logs", name))
	}
}

// logs returns, by file name, what matching containers have printed, those of deleted pods too.
func logs(namespace, pod, container string) map[string]string {
	linkLogs()
	paths, _ := filepath.Glob(labPath("ram", "logs", namespace+"_"+pod+"_*_"+container+"_*.log"))
	files := map[string]string{}
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		files[strings.TrimPrefix(filepath.Base(path), namespace+"_")] = string(data)
	}
	return files
}

// Logs returns what a container has printed. Both names may be "*".
func (tn *Tenant) Logs(pod, container string) string {
	var all strings.Builder
	for _, text := range logs(tn.Namespace, pod, container) {
		all.WriteString(text)
	}
	return all.String()
}

const publicKinds = "tenants,statefulsets,pods,services,persistentvolumeclaims,configmaps"

// Conceals checks that a value is in no log, event, status, annotation or record.
func (tn *Tenant) Conceals(secret string) error {
	tn.T.Helper()
	return tn.conceals(secret, tn.Logs("*", "*"))
}

// lastWords matches the line of a container's log in which MinIO itself says why it exits.
var lastWords = regexp.MustCompile(`(?m)^\S+ stderr F FATAL .*$`)

// Redacts checks that MinIO has printed a value in its last words, and that Lockstep repeats it nowhere.
func (tn *Tenant) Redacts(value string) error {
	tn.T.Helper()
	podLogs := tn.Logs("*", "*")
	if !strings.Contains(strings.Join(lastWords.FindAllString(podLogs, -1), "\n"), value) {
		return fmt.Errorf("MinIO has not printed %q, so there was nothing to redact", value)
	}
	return tn.conceals(value, lastWords.ReplaceAllString(podLogs, ""))
}

func (tn *Tenant) conceals(secret, podLogs string) error {
	tn.T.Helper()
	places := logs(OperatorNamespace, "*", "*")
	places["a pod's log"] = podLogs
	places["an object or event"] = tn.Kubectl("get", publicKinds+",events", "-o", "json")
	for place, text := range places {
		if i := strings.Index(text, secret); i >= 0 {
			return fmt.Errorf("%s shows the secret: %s", place, text[max(0, i-200):i+len(secret)])
		}
	}
	return nil
}

// APIWrites describes each write, failed ones too, that the operator and the
// agents have sent to the tenant's namespace, oldest first.
func (tn *Tenant) APIWrites() []string {
	tn.T.Helper()
	data, err := os.ReadFile(labPath("log", "audit.jsonl"))
	Must(tn.T, err)
	var writes []string
	for line := range bytes.Lines(data) {
		if !bytes.Contains(line, []byte(tn.Namespace)) || !bytes.HasSuffix(line, []byte("\n")) {
			continue
		}
		var event struct {
			Verb, StageTimestamp string
			User                 struct{ Username string }
			ObjectRef            struct{ Namespace, Resource, Subresource, Name string }
			ResponseStatus       struct{ Code int }
		}
		Must(tn.T, json.Unmarshal(line, &event))
		if ref := event.ObjectRef; ref.Namespace == tn.Namespace {
			writes = append(writes, fmt.Sprintf("%s %s %s %s: %d", event.StageTimestamp, event.User.Username,
				event.Verb, filepath.Join(ref.Resource, ref.Name, ref.Subresource), event.ResponseStatus.Code))
		}
	}
	return writes
}

// saveArtifacts keeps what explains a failure under artifacts/NAMESPACE. Tests run in integration/.
func saveArtifacts(t testing.TB, namespace string) {
	files := logs(OperatorNamespace, "*", "*")
	for name, args := range map[string][]string{
		"tenant.yaml":  {"tenants", "-o", "yaml"},
		"record.yaml":  {"configmaps", "-o", "yaml", "--field-selector", "metadata.name!=kube-root-ca.crt"},
		"objects.yaml": {publicKinds, "-o", "yaml"},
		"events.txt":   {"events", "--sort-by", ".metadata.resourceVersion"},
	} {
		// If kubectl fails, what it printed says why.
		files[name], _ = Command("", "kubectl", append([]string{"--namespace", namespace, "get"}, args...)...)
	}
	files["agents.txt"] = dumpAgents(namespace)
	maps.Copy(files, logs(namespace, "*", "*"))
	for _, s := range servers.in(namespace) {
		files["starts.txt"] += fmt.Sprintf("%s %s %s\n", s.Seen.Format(time.StampMilli), s.Pod, s.Generation)
	}
	dir, err := filepath.Abs(filepath.Join("..", "artifacts", namespace))
	err = errors.Join(err, os.MkdirAll(dir, 0o755))
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	if err != nil {
		t.Errorf("saving artifacts: %v", err)
	}
	t.Logf("logs, record and events are in %s", dir)
}

// dumpAgents is for an agent that hangs, whose log says nothing. It returns the kernel's view of each, and has each end with its stacks in its log.
func dumpAgents(namespace string) string {
	var states strings.Builder
	agents := findProcesses(namespace, "", names.AgentBinary)
	for _, p := range agents {
		state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid)) // It may just have ended.
		fmt.Fprintf(&states, "%s\n%s\n", p.pod, state)
		_ = syscall.Kill(p.pid, syscall.SIGQUIT)
	}
	lives := func(p process) bool { return syscall.Kill(p.pid, 0) == nil }
	// One that is frozen never ends.
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline) && slices.ContainsFunc(agents, lives); {
		time.Sleep(100 * time.Millisecond)
	}
	return states.String()
}
