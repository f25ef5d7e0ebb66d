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
	waitForASlowPod(t, anchorPod)
}

func waitForASlowPod(t *testing.T, slow string) {
	tn := lab.NewTenant(t, fourServers()).Start()
	committed, before, load := tn.WaitReady(), tn.Snapshot(), tn.StartLoad()
	others := slices.DeleteFunc(tn.PodNames(), func(pod string) bool { return pod == slow })

	thaw := tn.FreezeAgent(slow)
	tn.SetConfig(lab.PublicMetrics)
	tn.WaitApplied(tn.WaitProposed(committed).Proposed, others...)
	lab.Consistently(t, heldFor, "no server stops", func() error {
		return errors.Join(before.Restarted(0), lab.Equal("servers", len(tn.Servers()), 4))
	})
	tn.WaitCondition(v2.ConditionReconciling, slow)
	if lab.HasCondition(tn.Get(), v2.ConditionReady) == nil {
		t.Error("the tenant is Ready, though the edit is not in effect")
	}
	lab.Must(t, tn.MetricsAnswer(http.StatusForbidden))
	lab.Must(t, lab.Equal("failed requests", load.Report().Failed, 0))

	thaw()
	tn.WaitNewer(committed)
	lab.Must(t, tn.MetricsAnswer(http.StatusOK))
	lab.Must(t, before.Restarted(1))
	load.Finish()
}
