//go:build integration

package integration

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// heldFor is how long a test watches for a restart that must not come. It is
// longer than a round lasts, and than gossip needs to give a member up.
const heldFor = 10 * time.Second

// The race that Lockstep exists for: one pod gets its configuration late.
func TestServersWaitForASlowPod(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1)).Start()
	steps := []struct {
		name, slow string
		config     []string
		old, new   int
	}{
		{"a follower", "store-a-3", []string{lab.PublicMetrics}, http.StatusForbidden, http.StatusOK},
		{"the coordinator", "store-a-0", nil, http.StatusOK, http.StatusForbidden},
	}
	for _, step := range steps {
		t.Run(step.name, func(t *testing.T) {
			tn := tn.In(t)
			committed, before, load := tn.WaitReady(), tn.Snapshot(), tn.StartLoad()
			others := slices.DeleteFunc(tn.PodNames(), func(pod string) bool { return pod == step.slow })

			thaw := tn.FreezeAgent(step.slow)
			tn.SetConfig(step.config...)
			tn.WaitApplied(tn.WaitProposed(committed).Proposed, others...)
			lab.Consistently(t, heldFor, "no server stops", func() error {
				return errors.Join(before.Restarted(0), lab.Equal("servers", len(tn.Servers()), 4))
			})
			tn.WaitCondition(v2.ConditionReconciling, step.slow)
			if lab.HasCondition(tn.Get(), v2.ConditionReady) == nil {
				t.Error("the tenant is Ready, though the edit is not in effect")
			}
			lab.Must(t, tn.MetricsAnswer(step.old))
			lab.Must(t, lab.Equal("failed requests", load.Report().Failed, 0))

			thaw()
			tn.WaitNewer(committed)
			lab.Must(t, tn.MetricsAnswer(step.new))
			lab.Must(t, before.Restarted(1))
			load.Finish()
		})
	}
}
