package stored

import (
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/status"
)

// Facts returns what the safety checks may know before any of them has asked MinIO.
func (st State) Facts(want desired.State, drains pools.Result, hold *status.Finding) safety.Facts {
	s := st.Publisher.Snapshot
	f := safety.Facts{
		Record: s.Record, Hold: hold, Paused: s.Tenant.Paused(), Pods: rollout.ObservePods(s.Record, s.Sets, s.Pods, s.Now),
		Draining: drains.Blocked != nil, Renew: drains.Renew, KeysMissing: want.KeysMissing, KeyFileChanged: want.KeyFileChanged,
		RacingPools: minio.RacingPools(s.PoolsInUse()),
	}
	if want.Content != nil {
		f.ComingImage = want.Images.Coming
	}
	for _, claim := range st.Stamps.Claims() {
		if claim.DeletionTimestamp != nil {
			f.DeletedClaims = append(f.DeletedClaims, claim.Name)
		}
	}
	return f
}
