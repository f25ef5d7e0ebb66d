package pools

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Retire deletes the StatefulSets of pools that were removed or taken back.
// rec is the record after this pass's proposal. PVCs stay.
func (p *Plan) Retire(ctx context.Context, rec protocol.Record, sets map[string]*appsv1.StatefulSet, events status.Events) error {
	// The pods of a lost record vote in the first round of the new one.
	if rec.Committed == nil && len(rec.Former) > 0 {
		return nil
	}
	gone := func(name string) bool {
		i := p.index(name)
		return (i < 0 || p.Pools[i].Role == Removed) && !namesPool(rec, name)
	}
	for _, s := range p.stamps.inOrder() {
		if gone(s.Pool) && s.Record == rec.UID && s.Stage == "" {
			if err := p.stamps.erase(ctx, s.Pool); err != nil {
				return err
			}
		}
		if gone(s.Pool) && s.Stage == Emptied {
			s.Stage = Drained
			err := p.stamps.write(ctx, s)
			if err != nil {
				return err
			}
			events.Normal("PoolDrained", "the pods of pool "+s.Pool+" have found their drives empty")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		set, pool := sets[name], sets[name].Labels[v2.PoolLabel]
		if name != p.tenant.StatefulSetName(pool) || !metav1.IsControlledBy(set, p.tenant) || set.DeletionTimestamp != nil {
			continue
		}
		drained := p.stamps.byPool[pool].Stage.empty()
		if !gone(pool) {
			if drained {
				p.Findings = append(p.Findings, status.Wait(status.RemovingPool, "pool "+pool+" is drained, and goes once its pods have found their drives empty and the servers run without it"))
			}
			continue
		}
		if err := p.deleteSet(ctx, set); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("delete StatefulSet %s: %w", name, err)
		}
		if drained {
			events.Normal("PoolRemoved", "pool "+pool+" has left MinIO's list and its StatefulSet is deleted; its PVCs stay")
		} else {
			events.Normal("PoolWithdrawn", "pool "+pool+" never held data and its StatefulSet is deleted; its PVCs stay")
		}
	}
	return nil
}

func (p *Plan) deleteSet(ctx context.Context, set *appsv1.StatefulSet) error {
	// Under this policy, which only someone else sets, the PVCs would go too.
	// The precondition keeps a stale cache from hiding it.
	if policy := set.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		return status.Stall(status.InvalidPool, "deleting StatefulSet "+set.Name+" would delete its PVCs; "+
			"set its persistentVolumeClaimRetentionPolicy.whenDeleted to Retain, or delete it yourself")
	}
	return p.stamps.client.Delete(ctx, set, client.Preconditions{UID: &set.UID, ResourceVersion: &set.ResourceVersion})
}

func namesPool(rec protocol.Record, name string) bool {
	return slices.ContainsFunc([]*protocol.Ref{rec.Committed, rec.Proposed, rec.Verified, rec.Pending()}, func(ref *protocol.Ref) bool {
		return ref != nil && ref.Pools.Index(name) >= 0
	})
}
