package operator

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// planted marks every name that a test writes into the record.
const planted = "planted"

// wantNothingPlanted looks at all that grants a right or runs an image.
func (w *world) wantNothingPlanted() {
	w.t.Helper()
	for _, list := range []client.ObjectList{&rbacv1.RoleList{}, &appsv1.StatefulSetList{}, &corev1.PodList{}} {
		w.must(w.api.List(w.t.Context(), list))
		text, err := json.Marshal(list)
		w.must(err)
		if strings.Contains(string(text), planted) {
			w.t.Fatalf("the %T has taken a name from the record", list)
		}
	}
}

func TestTheRecordGrantsNoRightAndPicksNoImage(t *testing.T) {
	t.Parallel()
	edits := map[string]func(*protocol.Ref){
		"an image":              func(ref *protocol.Ref) { ref.Image = planted },
		"another's StatefulSet": func(ref *protocol.Ref) { ref.Pools[0].StatefulSet = planted },
		"a further pool": func(ref *protocol.Ref) {
			ref.Pools = append(ref.Pools, protocol.Pool{Name: planted, StatefulSet: tenantName + "-" + planted, Servers: 1, Drives: 1, SetSize: 1})
		},
	}
	cases := map[string]func(*protocol.Record){"a former pod": func(rec *protocol.Record) { rec.Former = []string{planted + "-0"} }}
	for what, edit := range edits {
		falsify := func(ref protocol.Ref, id protocol.ID) *protocol.Ref {
			ref.ID, ref.Pools = id, slices.Clone(ref.Pools)
			edit(&ref)
			return &ref
		}
		cases[what+" in the commit"] = func(rec *protocol.Record) { rec.Committed = falsify(*rec.Committed, rec.Committed.ID) }
		cases[what+" in an unknown commit"] = func(rec *protocol.Record) { rec.Committed = falsify(*rec.Committed, "unknown") }
		cases[what+" in a proposal"] = func(rec *protocol.Record) { rec.Proposed = falsify(*rec.Committed, "unknown") }
		cases[what+" in a round"] = func(rec *protocol.Record) {
			rec.Round = &protocol.Round{Number: 9, Target: *falsify(*rec.Committed, "unknown")}
		}
		cases[what+" in a revert"] = func(rec *protocol.Record) {
			rec.Verified, rec.Failed = falsify(*rec.Committed, "unknown"), &protocol.Failure{ID: rec.Committed.ID, Number: rec.Committed.Number}
		}
	}
	for name, falsify := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := readyWorld(t, pool("a", 1, 1))
			ran, next := w.minio.running.ID, w.record().Next()
			falsify(&next)
			w.secretLost = true // The record names what the Secret never had.
			w.writeRecord(next)
			w.reconcile()
			w.wantNothingPlanted()
			w.until(v2.ConditionReady)
			w.wantNothingPlanted()
			want(w, "the generation", w.record().Committed.ID, ran)
			want(w, "the owner is told", slices.Contains(w.events, "RecordRefused"), true)
		})
	}
}

func TestAFalsifiedRecordThatCannotBeDeletedStalls(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, pool("a", 1, 1))
	next, cm := w.record().Next(), &corev1.ConfigMap{}
	next.Former = []string{planted + "-0"}
	w.writeRecord(next)
	w.exists(names.Record(tenantName), cm)
	cm.Finalizers = []string{"example.com/hold"}
	w.must(w.api.Update(t.Context(), cm))
	w.until(v2.ConditionStalled, "remove its finalizers")
	w.wantNothingPlanted()
}
