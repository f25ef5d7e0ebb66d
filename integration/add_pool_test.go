//go:build integration

package integration

import (
	"os"
	"path/filepath"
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
