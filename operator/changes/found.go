package changes

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/volumes"
)

// WorkOf returns all but the pods and volumes, which only the roll knows.
func WorkOf(s snapshot.Snapshot, want desired.State) Work {
	rec := s.Record
	if s.Tenant.Spec.Stopped && (rec.Stopped || len(s.Pods) == 0) {
		return Work{Stop: len(s.Pods) > 0}
	}
	w := Work{Stop: s.Tenant.Spec.Stopped, Start: rec.Stopped}
	for _, pool := range want.Plan.With(pools.Member, pools.Leaving, pools.Joining) {
		switch {
		case pool.Role == pools.Joining:
			w.Joining = append(w.Joining, pool.Name)
		case pool.Role == pools.Leaving, pool.Spec != nil && pool.Spec.Decommission:
			w.Leaving = append(w.Leaving, pool.Name)
		}
	}
	running, proposed := s.InUse(), s.Generation(rec.Proposed)
	isProposed := proposed != nil && want.Content != nil && want.Content.Same(proposed.Content)
	switch {
	case isProposed && rec.HasFailed(rec.Proposed):
	case running != nil && want.Content != nil && !want.Content.Same(running.Content):
		w.Restart = Differences(running.Content, *want.Content)
	case rec.Committed == nil && len(rec.Former) > 0:
		w.Restart = []string{"the loss of the record"}
	case rec.Committed != nil && running == nil && want.Content != nil:
		w.Restart = []string{"the loss of the generation Secret"}
	}
	if isProposed && w.Restart != nil {
		w.Proposal = proposed.ID
	}
	return w
}

// asked lists the PVCs whose annotation calls for their replacement.
func asked(claims []*corev1.PersistentVolumeClaim) (uids []types.UID) {
	for _, claim := range claims {
		if claim.Annotations[volumes.ReplaceAnnotation] == "true" {
			uids = append(uids, claim.UID)
		}
	}
	return uids
}
