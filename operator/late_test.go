package operator

import (
	"context"
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// dieSending runs a pass whose operator dies with its first write of the record
// (a patch) or of the Secret (an update) under way. land delivers that write.
func (w *world) dieSending(toSecret bool) (land func() error) {
	w.t.Helper()
	holdBack := func(write func() error) error {
		if land == nil {
			land, w.dead = write, true
		}
		return errors.New("no answer")
	}
	var late interceptor.Funcs
	if toSecret {
		late.Update = func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.UpdateOption) error {
			if o.GetName() != names.GenerationSecret(tenantName) {
				return c.Update(ctx, o, opts...)
			}
			return holdBack(func() error { return w.api.Update(ctx, o, opts...) })
		}
	} else {
		late.Patch = func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if o.GetName() != names.Record(tenantName) {
				return c.Patch(ctx, o, patch, opts...)
			}
			return holdBack(func() error { return w.api.Patch(ctx, o, patch, opts...) })
		}
	}
	counted, _ := w.reconciler.client.(client.WithWatch)
	w.reconciler.client = interceptor.NewClient(counted, late)
	w.reconcile()
	want(w, "a write is under way", land != nil, true)
	w.now = w.now.Add(time.Minute)
	return land
}

func TestALateProposalCannotNameWhatWasPruned(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.setConfig("A=1")
	propose := w.dieSending(false)
	w.setConfig("")
	w.reconcile()

	want(w, "the late write conflicts", apierrors.IsConflict(propose()), true)
	w.checkInvariants()
	w.until(v2.ConditionReady)
	want(w, "restarts", len(w.commits), 0)
}

func TestALatePruneCannotTakeWhatWasProposed(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.setConfig("A=1")
	w.dieSending(false)
	w.setConfig("")
	prune := w.dieSending(true)
	w.setConfig("A=1")
	w.reconcile()

	want(w, "the late write conflicts", apierrors.IsConflict(prune()), true)
	w.checkInvariants()
	w.until(v2.ConditionReady)
	want(w, "restarts", len(w.commits), 1)
	want(w, "A", w.minio.running.Getenv("A"), "1")
}

func TestAnUnnamedGenerationIsKeptThroughARound(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.setConfig("A=1")
	w.reconcile()
	w.setConfig("A=2")
	w.startOperator()
	w.dieSending(false)
	w.runAgents()
	open := w.record()
	want(w, "a round is open", open.Round != nil, true)
	w.reconcile()
	want(w, "the record", w.record(), open)
}
