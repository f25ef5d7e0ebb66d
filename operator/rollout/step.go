package rollout

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// ReasonReplacingPods is the reason of a Progress that is not done.
const ReasonReplacingPods = status.ReplacingPods

// No watch tells when a server has found a drive again, or has healed it.
const (
	drivePoll   = time.Second
	healingPoll = 15 * time.Second
)

// Roller carries out the planner's decisions.
type Roller struct {
	Client client.Client
	// Reader is uncached: a stale pod would look ready after its deletion.
	Reader        client.Reader
	Applier       *children.Applier
	ClusterDomain string
	Dial          Dialer
	Disks         Disks
	// Draining says that a pool's decommission runs.
	Draining bool
	// Settling is that of the last Progress.
	Settling bool
	// ComingImage and KeysMissing go into the State.
	ComingImage, KeysMissing string
}

// Progress is what status should say.
type Progress struct {
	// Done says that no step is due.
	Done            bool
	Reason, Message string
	// Settling is for the next Roller; see State.
	Settling bool
	Stalled  bool
	// Findings are about volumes that no step can change.
	Findings []*status.Finding
	// Deleted names the pod that this step deleted, and ForVolumes says that it went for their sake.
	Deleted    string
	ForVolumes bool
	// EvictionsHeld says why a disruption budget allows none, or is "".
	EvictionsHeld string
	RequeueAfter  time.Duration
}

// Step takes the next step of a roll, if there is one. rec may be stale, since
// every write compares and swaps. committed is its generation, or nil.
func (r *Roller) Step(ctx context.Context, t *v2.Tenant, rec protocol.Record, committed *protocol.Generation) (Progress, error) {
	byName, pods, err := status.ReadPools(ctx, r.Reader, t)
	if err != nil {
		return Progress{}, err
	}
	var sets []appsv1.StatefulSet
	for _, set := range byName {
		sets = append(sets, *set)
	}
	progress := Progress{Settling: r.Settling}
	survey := sync.OnceValue(func() *Survey {
		found := r.survey(ctx, t, committed, pods)
		if found.Unseen != "" {
			progress.RequeueAfter = drivePoll
		} else if found.Healing != "" {
			progress.RequeueAfter = healingPoll
		}
		return found
	})
	state := Observe(t, rec, sets, pods)
	state.Draining, state.Settling = r.Draining, r.Settling
	state.ComingImage, state.KeysMissing = r.ComingImage, r.KeysMissing
	disks, err := r.observeDisks(ctx, t, &state, committed, sets, pods)
	if err != nil {
		return progress, err
	}
	decision := Plan(state)
	for ; decision.Action == Ask || decision.Action == AskVolumes || decision.Action == Grow; decision = Plan(state) {
		switch decision.Action {
		case Ask:
			state.Survey = survey()
		case AskVolumes:
			state.Evidence = disks.Witness.Ask(ctx, disks.servers, state.Disks, disks.Now)
		default:
			if err := disks.grow(ctx, &state, decision); err != nil {
				return progress, err
			}
		}
	}
	progress.Findings = state.Disks.Findings
	if progress.Done = decision.Action == Done; !progress.Done {
		progress.Reason, progress.Message, progress.Stalled = cmp.Or(decision.Reason, ReasonReplacingPods), decision.Message, decision.Stalled
	}

	if decision.Template.Young {
		progress.RequeueAfter = drivePoll
	}
	switch decision.Action {
	case Replace:
		if err = r.replace(ctx, t, rec, decision, disks); err == nil {
			progress.Deleted, progress.ForVolumes, progress.Settling = decision.Pod.Name, decision.Reason != "", true
		}
	case Release:
		released := rec.Next()
		released.Replacing = nil
		err = r.write(ctx, t, released)
	case Done:
		progress.Settling = r.Settling && state.absence(state.members()) != ""
	default:
		var again time.Duration
		again, err = disks.carryOut(ctx, decision)
		progress.RequeueAfter = cmp.Or(again, progress.RequeueAfter)
	}
	if apierrors.IsConflict(err) {
		progress.RequeueAfter = drivePoll
	} else if err != nil {
		return progress, err
	}
	held, err := r.keepBudgets(ctx, t, state, progress.Deleted, survey, disks.servers)
	progress.EvictionsHeld = held
	return progress, err
}

// replace deletes the pod under a hold (rule 6). The hold's compare-and-swap
// also proves that no round has opened since the record that the checks saw.
func (r *Roller) replace(ctx context.Context, t *v2.Tenant, rec protocol.Record, d Decision, disks diskWork) error {
	pod := d.Pod
	held, ok := rec.HoldFor(protocol.Replacement{Pod: pod.Name, UID: pod.UID})
	if !ok {
		return fmt.Errorf("the record allows no hold for pod %s", pod.Name)
	}
	if err := r.write(ctx, t, held); err != nil {
		return err
	}
	if err := disks.deleteClaims(ctx, d.Volumes); err != nil {
		return err
	}
	target := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: pod.Name}}
	if err := r.Client.Delete(ctx, target, client.Preconditions{UID: new(types.UID(pod.UID))}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete pod %s: %w", pod.Name, err)
	}
	return nil
}

func (r *Roller) write(ctx context.Context, t *v2.Tenant, rec protocol.Record) error {
	patch, err := record.Patch(rec)
	if err != nil {
		return err
	}
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: names.Record(t.Name)}}
	if err := r.Client.Patch(ctx, cm, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(names.FieldManager)); err != nil {
		return fmt.Errorf("write the record: %w", err)
	}
	return nil
}
