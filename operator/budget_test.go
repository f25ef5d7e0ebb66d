package operator

import (
	"testing"

	policyv1 "k8s.io/api/policy/v1"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestAFailedDriveClosesTheBudgetOfItsPool(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, on(pool("a", 2, 1), fixed, "1Gi"), on(pool("b", 2, 1), fixed, "1Gi"))
	needed := func() []int {
		var a, b policyv1.PodDisruptionBudget
		d.exists("t-a", &a)
		d.exists("t-b", &b)
		return []int{a.Spec.MinAvailable.IntValue(), b.Spec.MinAvailable.IntValue()}
	}
	want(d.world, "pods that must stay", needed(), []int{1, 1})

	d.neverHeals, d.stages[d.claims()["0-t-b-1"].UID] = true, blank
	d.until(v2.ConditionEvictionsHeld, "pool b allows no eviction: 1 of its 2 drives are offline or healing")
	want(d.world, "pods that must stay beside a failed drive", needed(), []int{1, 2})

	// A new operator that MinIO does not answer must not open it. The other pool closes too, once a server has told of the failed drive.
	d.startOperator()
	d.minio.silent = "t-a-0"
	d.tick(2)
	want(d.world, "pods of pool b that must stay while nothing is known", needed()[1], 2)

	d.startOperator()
	d.minio.silent, d.neverHeals = "", false
	d.tick(healed + 1)
	want(d.world, "pods that must stay once it has healed", needed(), []int{1, 1})
}
