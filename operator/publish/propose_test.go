package publish

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

func TestALostRecordNeverTakesAnUpgradeBack(t *testing.T) {
	pools := protocol.Pools{{StatefulSet: "a", Servers: 2}}
	old := protocol.Generation{Number: 1, ID: "old", Content: protocol.Content{Pools: pools, Image: "old"}}
	next := protocol.Generation{Number: 2, ID: "next", Content: protocol.Content{Pools: pools, Image: "next"}}
	pod := func(applied string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{names.RunningGeneration: "1", names.AppliedGeneration: applied}}}
	}
	for applied, want := range map[string]protocol.ID{"1": old.ID, "2": next.ID} {
		p := Publisher{Snapshot: snapshot.Snapshot{
			Pods:        snapshot.Pods{"a-0": pod("2"), "a-1": pod(applied)},
			Generations: map[protocol.ID]protocol.Generation{old.ID: old, next.ID: next},
		}}
		if got := p.existing(Proposal{Content: &next.Content, Members: pools}); got == nil || got.ID != want {
			t.Errorf("with generation %s applied on the last pod, got %+v, want %s", applied, got, want)
		}
	}
}
