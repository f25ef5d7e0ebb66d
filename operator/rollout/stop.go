package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/catchup"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
)

// Stopper carries out spec.stopped, in one pass.
type Stopper struct {
	Client    client.Client
	Publisher *publish.Publisher
	Report    *status.Report
}

// Stopping reports whether the stop has begun, or has nothing to stop. No other disruption goes on from then.
func Stopping(s snapshot.Snapshot) bool {
	return s.Tenant.Spec.Stopped && (s.Record.Stopped || (len(s.Pods) == 0 && !slices.ContainsFunc(slices.Collect(maps.Values(s.Sets)), wantsPods)))
}

func wantsPods(set *appsv1.StatefulSet) bool { return ptr.Deref(set.Spec.Replicas, 1) > 0 }

// Begin begins the stop if its checks pass, and reports whether it has.
func (s Stopper) Begin(ctx context.Context, facts safety.Facts) (bool, error) {
	if objection := safety.Stop.Objection(facts); objection != nil {
		s.object(objection)
		return false, nil
	}
	return true, s.Publisher.Stop(ctx, s.together())
}

func (s Stopper) object(objection *safety.Objection) {
	objection.Why = objection.About("the stop")
	s.Report.Add(objection.Finding(status.Stopping))
}

// together is false if no server serves, or if an agent of the first release would start its server again after the round.
func (s Stopper) together() bool {
	pods, members := s.Publisher.Pods, s.Publisher.Record.Members()
	return slices.ContainsFunc(members, pods.Ready) && !slices.ContainsFunc(members, func(name string) bool {
		if !pods.Ready(name) {
			return false
		}
		_, current := catchup.StatusOf(pods[name].Annotations)
		return !current
	})
}

// Step takes a stop that has begun further: it waits for the round, and then takes the pods away.
func (s Stopper) Step(ctx context.Context, facts safety.Facts) error {
	p := s.Publisher
	if err := p.Stop(ctx, s.together()); err != nil {
		return err
	}
	if rec := p.Record; len(p.Pods) > 0 && (rec.Round != nil || (s.together() && rec.Pending() != nil)) {
		s.Report.Add(status.Wait(status.Stopping, "the servers stop together"))
		s.Report.Add(status.Barrier(rec, p.Pods)...)
		return nil
	}
	if len(p.Pods) > 0 {
		if objection := safety.PodRemoval.Objection(facts); objection != nil {
			s.object(objection)
			return nil
		}
		s.Report.Add(status.Wait(status.Stopping, "waiting for the pods to go"))
	}
	for _, set := range p.Sets {
		if err := s.scale(ctx, set, 0); err != nil {
			return err
		}
	}
	return nil
}

// Start gives their pods back to the pools whose StatefulSet the spec does not yield, as after a bad edit.
func (s Stopper) Start(ctx context.Context, applied []string) error {
	committed := s.Publisher.Record.Committed
	if committed == nil {
		return nil
	}
	for _, pool := range committed.Pools {
		if set := s.Publisher.Sets[pool.StatefulSet]; set != nil && !wantsPods(set) && !slices.Contains(applied, pool.Name) {
			if err := s.scale(ctx, set, int32(pool.Servers)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s Stopper) scale(ctx context.Context, set *appsv1.StatefulSet, replicas int32) error {
	if ptr.Deref(set.Spec.Replicas, 1) == replicas {
		return nil
	}
	scaled := set.DeepCopy()
	scaled.Spec.Replicas = &replicas
	// Someone may have told the StatefulSet to delete the PVCs of the pods that it no longer wants.
	if policy := scaled.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil {
		policy.WhenScaled = appsv1.RetainPersistentVolumeClaimRetentionPolicyType
	}
	if err := s.Client.Patch(ctx, scaled, client.MergeFromWithOptions(set, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("scale StatefulSet %s: %w", set.Name, err)
	}
	return nil
}
