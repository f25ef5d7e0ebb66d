//go:build integration

package integration

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// inOrder runs subtests that build on each other, and stops at the first that fails.
func inOrder(t *testing.T, tn *lab.Tenant) func(name string, run func(t *testing.T, tn *lab.Tenant)) {
	return func(name string, run func(t *testing.T, tn *lab.Tenant)) {
		if !t.Run(name, func(t *testing.T) { run(t, tn.In(t)) }) {
			t.FailNow()
		}
	}
}

func TestPoolEditsThatCostNoRequest(t *testing.T) {
	t.Parallel()
	// The API server lets the shape of an unnamed pool change, so the operator has to refuse it.
	tn := lab.NewTenant(t, lab.Pool("", 4, 1)).Start()
	load, before := tn.StartLoad(), tn.Snapshot()
	step := inOrder(t, tn)

	step("a changed shape is refused", func(t *testing.T, tn *lab.Tenant) {
		var was, is appsv1.StatefulSet
		tn.Read("store-ss-0", &was)
		for _, c := range []struct {
			edit func(*v2.Tenant)
			says string
		}{
			{func(t *v2.Tenant) { t.Spec.Pools[0].VolumesPerServer = 2 }, "add a pool"},
			{func(t *v2.Tenant) { t.Spec.Pools[0].Servers = 6 }, "add a pool"},
			{func(t *v2.Tenant) { t.Spec.Pools[0].VolumeClaimTemplate.Name = "other" }, "blank volumes"},
			{func(t *v2.Tenant) { t.Spec.SubPath = "data" }, "spec.subPath"},
			{func(t *v2.Tenant) { t.Spec.Pools[0].Decommission = true }, "no pool would stay"},
		} {
			tn.Edit(c.edit)
			tn.WaitCondition(v2.ConditionStalled, "InvalidPool", c.says)
			tn.Edit(func(t *v2.Tenant) { t.Spec = tn.Object.Spec })
			tn.WaitReady()
		}
		tn.Read("store-ss-0", &is)
		lab.Must(t, lab.Equal("the StatefulSet's generation", is.Generation, was.Generation))

		tn.Edit(func(t *v2.Tenant) { t.Spec.Pools[0].Name = "ss-0" })
		err := tn.TryEdit(func(t *v2.Tenant) { t.Spec.Pools[0].Servers = 6 })
		if err == nil || !strings.Contains(err.Error(), "add a pool") {
			t.Errorf("resizing a named pool: %v", err)
		}
	})

	step("a layout that MinIO would refuse makes no pod", func(t *testing.T, tn *lab.Tenant) {
		for says, pool := range map[string]v2.Pool{
			"parity of 2": lab.Pool("small", 2, 1), "evenly": lab.Pool("odd", 17, 1), "single drive": lab.Pool("tiny", 1, 1),
		} {
			appendPools(tn, pool)
			tn.WaitCondition(v2.ConditionStalled, "InvalidPool", pool.Name, says)
			lab.Must(t, statefulSetGone(tn, pool.Name))
			deletePoolEntry(tn, pool.Name)
		}
		tn.WaitReady()
	})

	step("a pool whose volumes do not bind is undone", func(t *testing.T, tn *lab.Tenant) {
		appendPools(tn, lab.Unbindable(lab.Pool("stuck", 1, 4)))
		tn.WaitCondition(v2.ConditionReconciling, "WaitingForPool", "store-stuck-0 is not scheduled", "PersistentVolumeClaim")
		lab.Must(t, lab.Equal("pools proposed", len(tn.Record().Proposed.Pools), 1))
		deletePoolEntry(tn, "stuck")
		waitPoolGone(tn, "stuck")
	})

	step("foreign drives are named and left alone", func(t *testing.T, tn *lab.Tenant) {
		const deployment = "0d1e5a2c-7b3f-4c6a-9e8d-1f2a3b4c5d6e"
		const format = `{"version":"1","format":"xl","id":"` + deployment + `","xl":{"version":"3"}}`
		dir := filepath.Join(tn.VolumeDir("data2-store-used-0"), ".minio.sys")
		lab.Must(t, os.Mkdir(dir, 0o755))
		lab.Must(t, os.WriteFile(filepath.Join(dir, "format.json"), []byte(format), 0o644))
		appendPools(tn, lab.Pool("used", 1, 4))
		tn.WaitCondition(v2.ConditionReconciling, "store-used-0", "/export2", deployment)
		deletePoolEntry(tn, "used")
		waitPoolGone(tn, "used")
		kept, err := os.ReadFile(filepath.Join(tn.VolumeDir("data2-store-used-0"), ".minio.sys", "format.json"))
		lab.Must(t, err)
		lab.Must(t, lab.Equal("format.json", string(kept), format))
	})

	lab.Must(t, before.Restarted(0))
	load.FinishWithoutFailures()
}

func TestPoolsFromBirthToRemoval(t *testing.T) {
	t.Parallel()
	// By itself a gives parity 3, and c would give 4.
	tn := lab.NewTenant(t, lab.Pool("a", 3, 2))
	// The slow uploads are silent for a whole audit, and by default MinIO ends a connection after 30 s of silence.
	tn.Config = []string{"export MINIO_IDLE_TIMEOUT=10m"}
	tn.Start()
	load, slow := tn.StartLoadOf(drainable), newBlobs(tn)
	lab.Must(t, load.Fill(context.Background(), 40))
	step := inOrder(t, tn)

	step("two pools join at the end, in one restart", func(t *testing.T, tn *lab.Tenant) {
		before, starts := tn.Snapshot(), tn.Starts()
		tn.Change(func() {
			tn.Edit(func(t *v2.Tenant) {
				t.Spec.Pools = slices.Insert(t.Spec.Pools, 0, lab.Pool("b", 1, 6), lab.Pool("c", 1, 8))
			})
		})
		lab.Must(t, serversList(tn, "a", "b", "c"))
		lab.Must(t, before.Restarted(1))
		lab.Must(t, startedOnceSince(tn, starts))
		lab.Must(t, load.Fill(context.Background(), 40))
	})

	step("reordering changes nothing", func(t *testing.T, tn *lab.Tenant) {
		proposed := tn.Record().Proposed.ID
		tn.Edit(func(t *v2.Tenant) { slices.Reverse(t.Spec.Pools) })
		tn.WaitReady()
		lab.Must(t, lab.Equal("the proposal", tn.Record().Proposed.ID, proposed))
	})

	step("the middle pool goes while a surviving pod is slow", func(t *testing.T, tn *lab.Tenant) {
		before, starts, committed := tn.Snapshot(), tn.Starts(), tn.Get().Status.Config.Committed
		setDecommission(tn, "b", true)
		waitRefused(tn, "in bucket blobs, load (", v2.WriteOnceAnnotation)
		lab.Must(t, poolIsOpen(tn, "b"))
		// A drain needs every agent for its heals, so the approval holds the removal until one can be frozen.
		tn.Edit(func(t *v2.Tenant) { t.Spec.Restart = &v2.Restart{Policy: v2.RestartManual} })
		stateWriteOnce(tn)
		shorter := tn.WaitProposed(committed)
		tn.WaitApplied(shorter.Proposed, "store-a-0", "store-a-2", "store-b-0", "store-c-0")
		thaw := tn.FreezeAgent("store-a-1")
		tn.WaitCondition(v2.ConditionReconciling, "store-a-0 cannot reach [store-a-1]", "store-a-2 cannot reach [store-a-1]", "store-b-0 cannot reach [store-a-1]", "store-c-0 cannot reach [store-a-1]")
		tn.Edit(func(t *v2.Tenant) { t.Spec.Restart = nil })
		lab.Eventually(t, "nothing but that pod holds the removal", func() error { return lab.Equal("held", tn.Record().Held(), false) })
		lab.Must(t, before.Restarted(0))
		tn.Read("store-b", &appsv1.StatefulSet{})
		thaw()
		waitPoolGone(tn, "b")
		waitDrain(tn, "b", v2.DrainRemoved)
		lab.Must(t, serversList(tn, "a", "c"))
		lab.Must(t, startedOnceSince(tn, starts))
	})

	step("a removed pool does not come back", func(t *testing.T, tn *lab.Tenant) {
		setDecommission(tn, "b", false)
		tn.WaitCondition(v2.ConditionStalled, "pool b was drained and removed")
		lab.Must(t, statefulSetGone(tn, "b"))
		deletePoolEntry(tn, "b")
		tn.WaitReady()
	})

	step("the first pool goes, with the parity and uploads that began before it was closed", func(t *testing.T, tn *lab.Tenant) {
		starts := tn.Starts()
		finish := slow.beginUploads("store-c-0", 24)
		setDecommission(tn, "a", true)
		waitForUploads(tn, "store-c-0")
		finish()
		late, err := filepath.Glob(filepath.Join(tn.VolumeDir("data0-store-a-0"), blobBucket, "slow-*"))
		lab.Must(t, err)
		lab.Must(t, lab.Equal("uploads landed in the pool that is closed", len(late) > 0, true))
		waitPoolGone(tn, "a")
		lab.Must(t, serversList(tn, "c"))
		lab.Must(t, startedOnceSince(tn, starts))
		lab.Must(t, lab.Equal("the parity", standardParity(tn), 3))
	})

	slow.verify()
	load.Finish()
}
