package operator

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"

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

func TestAnOpenBudgetDoesNotCountANewPod(t *testing.T) {
	t.Parallel()
	d := newWorld(t, three).withDisks()
	d.until(v2.ConditionReady)
	counted := func() (n int) {
		var budget policyv1.PodDisruptionBudget
		d.exists("t-a", &budget)
		for _, pod := range d.pods() {
			if labels.SelectorFromSet(budget.Spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels)) {
				n++
			}
		}
		return n
	}
	want(d.world, "an eviction is allowed", d.allowsEviction(), true)
	want(d.world, "pods that the open budget counts", counted(), 3)

	var set appsv1.StatefulSet
	d.exists("t-a", &set)
	successor := d.pods()["t-a-1"]
	successor.Labels = set.Spec.Template.Labels
	d.must(d.api.Update(t.Context(), successor))
	want(d.world, "pods that it counts beside a new one", counted(), 2)
}
