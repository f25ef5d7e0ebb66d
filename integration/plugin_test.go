//go:build integration

package integration

import (
	"errors"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

func TestPlugin(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	tn.Object.Spec.Restart = &v2.Restart{Policy: v2.RestartManual}
	first, before := tn.Start().WaitReady(), tn.Snapshot()
	plugin := func(args ...string) string { return mustPlugin(tn, args...) }

	plugin("pause", tn.Name)
	plugin("restart", tn.Name)
	proposal := tn.WaitProposed(first)
	tn.WaitApplied(proposal.Proposed)
	tn.WaitCondition(v2.ConditionReconciling, status.Paused)
	shown := plugin("status", tn.Name)
	if !strings.Contains(shown, status.Paused) || !strings.Contains(shown, proposal.ProposedID) || !regexp.MustCompile(`store-a-0 +true +2 +1 +-`).MatchString(shown) {
		t.Fatalf("status shows:\n%s", shown)
	}
	plugin("resume", tn.Name)
	tn.WaitCondition(v2.ConditionChangePending, status.AwaitingApproval)
	if out, code := tryPlugin(tn, "approve", tn.Name, "another"); code != 1 || !strings.Contains(out, tn.Get().Status.Change.ID) {
		t.Fatalf("approving another ID gave %d: %s", code, out)
	}
	lab.Must(t, before.Restarted(0))
	tn.Change(func() { plugin("approve", tn.Name, proposal.ProposedID) })
	lab.Must(t, before.Restarted(1))

	t.Run("Manual holds the only pod, and history tells who approved what", func(t *testing.T) {
		tn, pods := tn.In(t), podsNow(tn)
		tn.Edit(requestMemory)
		tn.WaitCondition(v2.ConditionChangePending, "replace 1 pod")
		if out, code := tryPlugin(tn, "wait", tn.Name, "--timeout=3s"); code != 2 || pods.gone(tn) > 0 {
			t.Fatalf("wait gave %d: %s", code, out)
		}
		wantText(t, mustPlugin(tn, "status", tn.Name), `spec\.pools\[a\]\.resources`, `Still to do: +replace 1 pod`)
		mustPlugin(tn, "approve", tn.Name, tn.Get().Status.Change.ID)
		mustPlugin(tn, "wait", tn.Name)
		lab.Must(t, lab.Equal("pods replaced", pods.gone(tn), 1))
		wantText(t, mustPlugin(tn, "history", tn.Name), `Applied +[a-z]\S+ +\d+\.\d s +lockstep/restart\n`, `Applied +[a-z]\S+ +- +spec\.pools\[a\]\.resources\n`)
	})

	t.Run("wait follows an edit of the Secret", func(t *testing.T) {
		tn := tn.In(t)
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Restart = nil })
		tn.SetConfig(lab.PublicMetrics)
		mustPlugin(tn, "wait", tn.Name)
		lab.Must(t, tn.MetricsAnswer(http.StatusOK))
		tn.SetConfig(lab.PublicMetrics, "# This changes nothing.")
		mustPlugin(tn, "wait", tn.Name)
		tn.SetConfig("broken")
		if out, code := tryPlugin(tn, "wait", tn.Name); code != 3 || !strings.Contains(out, status.InvalidConfiguration) {
			t.Fatalf("wait gave %d: %s", code, out)
		}
		// The stall that still stands is not this edit's.
		tn.SetConfig()
		mustPlugin(tn, "wait", tn.Name)
		lab.Must(t, tn.MetricsAnswer(http.StatusForbidden))
	})
}

const pluginProgram = "../dist/kubectl-lockstep"

// runPlugin returns the plugin's standard output and exit code. It must never print the root password.
func runPlugin(tn *lab.Tenant, stdin string, args ...string) (string, int) {
	tn.T.Helper()
	cmd := exec.CommandContext(tn.T.Context(), pluginProgram, append(args, "-n", tn.Namespace)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		lab.Must(tn.T, err)
	}
	if strings.Contains(string(out)+stderr.String(), tn.Password) {
		tn.T.Errorf("%v prints the password", args)
	}
	if !slices.Contains(args, "json") {
		tn.T.Logf("%v:\n%s%s", args, out, &stderr)
	} else if stderr.Len() > 0 {
		tn.T.Log(&stderr)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func mustPlugin(tn *lab.Tenant, args ...string) string {
	tn.T.Helper()
	out, code := runPlugin(tn, "", args...)
	lab.Must(tn.T, lab.Equal("exit code", code, 0))
	return out
}

// tryPlugin also returns what it wrote to standard error.
func tryPlugin(tn *lab.Tenant, args ...string) (string, int) {
	out, err := lab.Command("", pluginProgram, append(args, "-n", tn.Namespace)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return out, exit.ExitCode()
	}
	lab.Must(tn.T, err)
	return out, 0
}

func wantText(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Fatalf("%q is not in:\n%s", pattern, text)
		}
	}
}
