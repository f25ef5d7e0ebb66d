package pools

import (
	"context"
	"slices"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
)

// confirm deals with a drain that MinIO calls complete. That proves little: an
// upload picks its pool when it begins, and a drain misses what it cannot list.
// So the pool is only stamped as emptied, and the last word is its pods'.
func (d *Drainer) confirm(ctx context.Context, s subject) error {
	s.removal.dropInspection()
	if !slices.ContainsFunc(d.Plan.With(Member), func(other Pool) bool { return other.Name != s.Name }) || d.result.Restamped {
		return nil
	}
	facts := d.factsOf(s)
	facts.Drain.Unaware, facts.Drain.Unasked = d.Servers.Unaware(ctx, s.index)
	if len(facts.Drain.Unaware) > 0 {
		// Only the start of a drain tells the servers again.
		return d.begin(ctx, s)
	}
	objection := safety.PoolRemoval.Objection(facts)
	if objection != nil {
		d.object(s, objection, "the removal")
		return nil
	}
	if s.stamp.Stage == Emptied {
		return nil
	}
	pinned, err := d.pinParity(ctx, s)
	if err != nil || !pinned {
		return err
	}
	d.result.Restamped = true
	err = d.setStage(ctx, &s, Emptied)
	if err == nil {
		d.Report.Events.Normal("DrainConfirming", "MinIO reports pool "+s.Name+" as drained, and its pods now search their drives")
	}
	return err
}

// heedPods takes back the removal of a pool in which a pod has found an object.
// The pods say so only while the shorter list is proposed, so the stamp comes first.
func (d *Drainer) heedPods(ctx context.Context) error {
	rec := d.Plan.record
	if rec.Round != nil || rec.Committed == nil {
		return nil
	}
	for _, pool := range d.Plan.With(Member, Leaving) {
		s := subject{Pool: pool, stamp: d.Plan.stamps.byPool[pool.Name]}
		if !s.stamp.Stage.empty() {
			continue
		}
		var remains []string
		if rec.Proposed != nil {
			remains = d.Plan.pods.Remains(d.Plan.entry(pool), rec.Proposed.ID)
		}
		stage := Emptied
		if remains != nil {
			stage, s.stamp.Remains, d.result.Restamped = Checking, status.List(remains), true
			d.Report.Events.Warning("PoolNotEmpty", "pool "+pool.Name+" stays and is drained again: "+s.stamp.Remains)
			d.wait("pool %s stays and is drained again: %s", pool.Name, s.stamp.Remains)
			d.Report.RequeueWithin(fastPoll)
		}
		// This also fixes a stamp of the first release, which would let the pool go unproven after the loss of the record.
		err := d.setStage(ctx, &s, stage)
		if err != nil {
			return err
		}
	}
	return nil
}

// pinParity notes the parity on the pools that stay, if the first goes and the
// next would give another default. It asks MinIO, because the parity may also
// have been set with mc admin config.
func (d *Drainer) pinParity(ctx context.Context, s subject) (done bool, err error) {
	members := d.Plan.With(Member)
	erasure, err := minio.ParseErasure(d.Servers.Generation.Getenv)
	if err != nil {
		return false, err
	}
	if members[0].Name != s.Name || (s.stamp.Parity == nil &&
		(erasure.SetsParity() || minio.DefaultParity(members[1].SetSize) == minio.DefaultParity(s.SetSize))) {
		return true, nil
	}
	parity := s.stamp.Parity
	if parity == nil {
		storage, err := servers.Ask(ctx, d.Servers, s.listed.Pod(0), servers.AskTimeout, servers.Admin.Storage)
		if err != nil {
			d.wait("pool %s is drained, and goes once MinIO has told its parity", s.Name)
			return false, nil
		}
		parity = &storage.Parity
	}
	for _, pool := range members[1:] {
		stamp, found := d.Plan.stamps.byPool[pool.Name]
		if !found {
			return false, status.Wait(status.Draining, "pool "+pool.Name+" has no stamped PVC on which to note the parity")
		}
		stamp.Parity = parity
		if err := d.Plan.stamps.write(ctx, stamp); err != nil {
			return false, err
		}
	}
	return true, nil
}
