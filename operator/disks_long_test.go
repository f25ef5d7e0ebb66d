//go:build long

package operator

import (
	"testing"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

func TestLongEveryPairOfChangesFinishes(t *testing.T) {
	tryPairs(t, func(string, string) bool { return true })
}

func TestLongTheListComesBackFromReplacedPVCs(t *testing.T) {
	t.Parallel()
	x, y := on(pool("x", 1, 2), fixed, "1Gi"), on(pool("y", 1, 2), fixed, "1Gi")
	d := diskWorld(t, y, x)
	d.setPools(movedTo(x, fixed, "2Gi"), movedTo(y, fixed, "2Gi"))
	d.until(v2.ConditionReady)
	want(d.world, "deleted PVCs", len(d.deleted), 4)
	d.minio.running.Pools = nil
	d.comeBack()
	d.until(v2.ConditionReady)
	d.wantList("y", "x")
}

func TestLongTheRecordMayBeLostDuringAReplacement(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, three)
	d.neverHeals = true
	d.setPools(movedTo(three, fixed, "1Gi"))
	for len(d.deleted) == 0 {
		d.tick(1)
	}
	d.loseRecord()
	d.until(v2.ConditionStalled, status.HealStalled, "PVC 0-t-a-2 has not begun", "PVC 0-t-a-1 is next")
	d.neverHeals = false
	d.until(v2.ConditionReady)
	d.wantSpecInEffect()
}

func TestLongAMoveToVolumesThatCannotBindIsTakenBack(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, three)
	d.setPools(movedTo(three, unbindable, "1Gi"))
	d.until(v2.ConditionStalled, status.HealStalled, "not bound")
	d.tick(30)
	d.setPools(movedTo(three, elastic, "1Gi"))
	d.until(v2.ConditionReady)
	d.wantSpecInEffect()
	want(d.world, "deleted PVCs", d.deleted, []string{"0-t-a-2", "0-t-a-2"})
}

func TestLongANewPoolLeavesAWrongClass(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, three)
	d.setPools(three, on(pool("b", 2, 1), unbindable, "1Gi"))
	d.until(v2.ConditionReconciling, status.WaitingForPool, "not scheduled")
	d.setPools(three, movedTo(pool("b", 2, 1), fixed, "1Gi"))
	d.until(v2.ConditionReady)
	d.wantSpecInEffect()
}

func TestLongTheVolumesOfALostNodeGoTogether(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, on(pool("a", 4, 2), fixed, "1Gi"))
	d.stuck = []string{"t-a-1"}
	d.must(d.api.Delete(t.Context(), d.pods()["t-a-1"]))
	d.askToReplace("0-t-a-1", "1-t-a-1")
	d.tick(10)
	want(d.world, "PVCs deleted while the pod may be starting", len(d.deleted), 0)
	for i := 0; len(d.deleted) == 0 && i < 100; i++ {
		d.tick(1)
	}
	want(d.world, "deleted PVCs", d.deleted, []string{"0-t-a-1", "1-t-a-1"})
	d.stuck = nil
	d.until(v2.ConditionReady)
	d.wantSpecInEffect()
}
