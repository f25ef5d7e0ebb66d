//go:build integration

package integration

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// podUIDs holds the UIDs of a tenant's pods at one time.
type podUIDs map[string]types.UID

func podsNow(tn *lab.Tenant) podUIDs {
	uids := podUIDs{}
	for _, pod := range tn.Pods() {
		uids[pod.Name] = pod.UID
	}
	return uids
}

// gone counts the pods that have since been deleted.
func (before podUIDs) gone(tn *lab.Tenant) int {
	left := maps.Clone(before)
	for _, pod := range tn.Pods() {
		if pod.UID == before[pod.Name] && pod.DeletionTimestamp == nil {
			delete(left, pod.Name)
		}
	}
	return len(left)
}

// awaitRoll waits until every pod is new. It fails if two are ever away at
// once, or if one is being deleted without the record's hold.
func awaitRoll(tn *lab.Tenant, before podUIDs) {
	tn.T.Helper()
	back := map[string]bool{}
	lab.Within(tn.T, 2*lab.Patience, "every pod is replaced", func() error {
		untouched := 0
		for _, pod := range tn.Pods() {
			switch {
			case pod.UID != before[pod.Name] && lab.IsReady(&pod):
				back[pod.Name] = true
			case pod.UID == before[pod.Name] && pod.DeletionTimestamp == nil:
				untouched++
			case pod.DeletionTimestamp != nil:
				if hold := tn.Record().Replacing; (hold == nil || hold.UID != string(pod.UID)) && tn.Pod(pod.Name).UID == pod.UID {
					tn.T.Fatalf("%s is being deleted under the hold %v", pod.Name, hold)
				}
			}
		}
		if away := len(before) - untouched - len(back); away > 1 {
			tn.T.Fatalf("%d pods are away at once", away)
		}
		return lab.Equal("replaced", len(back), len(before))
	})
	tn.WaitReady()
	if hold := tn.Record().Replacing; hold != nil {
		tn.T.Fatalf("the hold %v was not released", hold)
	}
}

// statusSays checks that the tenant waits, and that the reason holds the texts.
func statusSays(tn *lab.Tenant, texts ...string) error {
	return lab.HasCondition(tn.Get(), v2.ConditionReconciling, texts...)
}

func evict(tn *lab.Tenant, name string, options ...client.SubResourceCreateOption) error {
	return lab.Client.SubResource("eviction").Create(context.Background(), tn.Pod(name), &policyv1.Eviction{}, options...)
}

func waitEvictable(tn *lab.Tenant, pod string) {
	tn.T.Helper()
	lab.Eventually(tn.T, "the budget allows an eviction", func() error {
		var budgets policyv1.PodDisruptionBudgetList
		lab.Must(tn.T, lab.Client.List(context.Background(), &budgets, client.InNamespace(tn.Namespace)))
		if len(budgets.Items) == 0 || budgets.Items[0].Status.ObservedGeneration != budgets.Items[0].Generation {
			return errors.New("no budget is in force")
		}
		return evict(tn, pod, client.DryRunAll)
	})
}

func requestMemory(tenant *v2.Tenant) {
	tenant.Spec.Pools[0].Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")}
}

func TestARollFailsNoRequest(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 4)).Start()
	waitEvictable(tn, "store-a-0")
	load, before := tn.NewLoad(), podsNow(tn)
	lab.Must(t, load.Fill(t.Context(), 8))
	// Each write goes to sixteen drives and is healed again, on CPUs that other tests share.
	load.StartEvery(250 * time.Millisecond)
	tn.Edit(requestMemory)
	awaitRoll(tn, before)
	load.FinishWithoutFailures()
}
