//go:build integration

package integration

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestPoolStaysUntilDrained(t *testing.T) {
	t.Parallel()
	a := lab.Pool("a", 1, 4)
	tn := lab.NewTenant(t, a).Start()
	load, big := tn.StartLoad(), newBlobs(tn)
	big.put("big", pinSize)
	tn.Change(func() { appendPools(tn, lab.Pool("b", 2, 2)) })
	step := inOrder(t, tn)

	step("without its entry it keeps running, and its pod is replaced", func(t *testing.T, tn *lab.Tenant) {
		deletePoolEntry(tn, "a")
		tn.WaitCondition(v2.ConditionStalled, "PoolNotDrained", "pool a", "is not drained", "decommission: true")
		tn.ReplacePod("store-a-0")
		lab.Must(t, serversList(tn, "a", "b"))
		appendPools(tn, a)
		tn.WaitReady()
		lab.Eventually(t, "every drive is back", func() error { return lab.Equal("health", tn.Get().Status.HealthStatus, v2.HealthGreen) })
	})

	step("an edit waits for the drain, or until that is cancelled", func(t *testing.T, tn *lab.Tenant) {
		config := tn.Get().Status.Config
		defer big.pin("store-a-0", "big")()
		setDecommission(tn, "a", true)
		if drain := waitDrain(tn, "a", v2.DrainRunning); drain.StartedAt == nil {
			t.Errorf("the drain has no start: %+v", drain)
		}
		tn.SetConfig(lab.PublicMetrics)
		tn.WaitCondition(v2.ConditionReconciling, "a change of configuration waits until the drain of pool a")
		lab.Must(t, lab.Equal("status.config", tn.Get().Status.Config, config))

		setDecommission(tn, "a", false)
		tn.WaitNewer(config.Committed)
		lab.Must(t, tn.MetricsAnswer(http.StatusOK))
		waitDrain(tn, "a", v2.DrainCancelled)
	})

	step("cancelled does not count as drained", func(t *testing.T, tn *lab.Tenant) {
		deletePoolEntry(tn, "a")
		tn.WaitCondition(v2.ConditionStalled, "PoolNotDrained", "cancelled")
		lab.Must(t, serversList(tn, "a", "b"))
	})

	step("the drain resumes, and outlives its entry and a pod of the other pool", func(t *testing.T, tn *lab.Tenant) {
		release := big.pin("store-a-0", "big")
		a.Decommission = true
		appendPools(tn, a)
		waitDrain(tn, "a", v2.DrainRunning)
		thaw := tn.Freeze("store-b-1", lab.MinIOBinary)
		deletePoolEntry(tn, "a")
		tn.WaitCondition(v2.ConditionStalled, "PoolNotDrained", "pool a")
		thaw()
		tn.ReplacePod("store-b-1")
		tn.WaitCondition(v2.ConditionStalled, "PoolNotDrained", "still draining")
		lab.Must(t, serversList(tn, "a", "b"))
		release()
		waitPoolGone(tn, "a")
		lab.Must(t, serversList(tn, "b"))
	})

	big.verify()
	load.Finish()
}

func TestPoolRemovedTheOldWay(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 4), lab.Pool("b", 2, 2))
	tn.Object.Spec.RequestAutoCert = new(true)
	tn.Start()
	load, starts, pod := tn.StartLoad(), tn.Starts(), tn.Pod("store-b-0")
	lab.Must(t, load.Fill(context.Background(), 40))

	first := strings.Fields(tn.Servers()["store-a-0"].Env["MINIO_ARGS"])[0]
	lab.Eventually(t, "MinIO has drained the pool", func() error {
		state, err := tn.Admin("store-a-0").StatusPool(context.Background(), first)
		if err != nil {
			return err
		}
		// Under load MinIO can fail a drain for a write that raced it; its user then starts it again.
		if state.Decommission.StartTime.IsZero() {
			tn.MC("admin", "decommission", "start", "lab", first)
		}
		return lab.Equal("complete", state.Decommission.Complete, true)
	})
	lab.Must(t, serversList(tn, "a", "b"))

	deletePoolEntry(tn, "a")
	waitPoolGone(tn, "a")
	lab.Must(t, serversList(tn, "b"))
	lab.Must(t, startedOnceSince(tn, starts))
	lab.Must(t, lab.Equal("the other pool's pod", tn.Pod("store-b-0").UID, pod.UID))
	load.Finish()
}
