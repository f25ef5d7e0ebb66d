//go:build integration

package integration

import (
	"regexp"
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
	const program = "../dist/kubectl-lockstep"
	plugin := func(args ...string) string { return lab.Run(t, program, append(args, "-n", tn.Namespace)...) }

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
	tn.WaitCondition(v2.ConditionReconciling, status.AwaitingApproval)
	if out, err := lab.Command("", program, "approve", tn.Name, "another", "-n", tn.Namespace); err == nil || !strings.Contains(out, proposal.ProposedID) {
		t.Fatalf("approving another ID gave %v: %s", err, out)
	}
	lab.Must(t, before.Restarted(0))
	tn.Change(func() { plugin("approve", tn.Name, proposal.ProposedID) })
	lab.Must(t, before.Restarted(1))
}
