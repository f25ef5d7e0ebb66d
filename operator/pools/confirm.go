package pools

import (
	"context"
	"slices"
	"time"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
)

// settleTime is how long uploads get to land between a drain and its repeat.
const settleTime = 10 * time.Second

// confirm deals with a drain that MinIO calls complete. An upload picks its
// pool when it begins, so one that began before the drain can land after MinIO's
// last look. The pool counts as drained only after a second drain, and only if
// every server knows that the pool is closed.
func (d *Drainer) confirm(ctx context.Context, s subject) error {
	if !slices.ContainsFunc(d.Plan.With(Member), func(other Pool) bool { return other.Name != s.Name }) || d.result.Drained {
		return nil
	}
	views, err := d.Servers.EveryView(ctx, s.index)
	if err != nil {
		d.wait("pool %s is drained, and goes once every server confirms that: %v", s.Name, err)
		d.poll(firstRetry)
		return nil
	}
	own := views[slices.Index(d.Servers.Generation.Pools.Members(), d.Servers.Generation.Pools[s.index].Pod(0))]
	if own.Drain != minio.DrainComplete {
		d.follow(s)
		return nil
	}
	stillOpen := slices.ContainsFunc(views, func(v minio.PoolState) bool { return v.Drain == minio.NotDrained })
	first := s.stamp.FirstPass
	repeated := s.stamp.Stage == Confirming && !own.Started.Equal(first.Started)
	if repeated && !stillOpen {
		return d.finish(ctx, s)
	}
	if s.stamp.Stage != Confirming {
		delete(d.Memory.attempts, s.Name)
	}
	if s.stamp.Stage != Confirming || repeated {
		first = Pass{Started: own.Started.UTC(), Completed: d.Now.UTC()}
		if err := d.setStage(ctx, s, Confirming, first); err != nil {
			return err
		}
	}
	if tried := d.Memory.attempts[s.Name]; d.Now.Before(tried.next) {
		d.reportRetry(s, tried)
		return nil
	}
	if left := first.Completed.Add(settleTime).Sub(d.Now); left > 0 {
		d.hold(s)
		d.wait("pool %s is drained, and will be drained a second time for uploads that were under way", s.Name)
		d.poll(left)
		return nil
	}
	d.start(ctx, s, "DrainConfirming", "pool "+s.Name+" is being drained a second time, for objects that arrived during the first")
	return nil
}

func (d *Drainer) finish(ctx context.Context, s subject) error {
	if pinned, err := d.pinParity(ctx, s); err != nil || !pinned {
		return err
	}
	if err := d.setStage(ctx, s, Drained, Pass{}); err != nil {
		return err
	}
	delete(d.Memory.attempts, s.Name)
	d.result.Drained = true
	d.Events.Normal("PoolDrained", "MinIO reports pool "+s.Name+" as drained, twice and on every server")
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
		var storage minio.Storage
		if err := d.Servers.Call(ctx, d.Servers.Serving()[0], servers.AskTimeout, func(ctx context.Context, admin servers.Admin) (err error) {
			storage, err = admin.Storage(ctx)
			return err
		}); err != nil {
			d.wait("pool %s is drained, and goes once MinIO has told its parity", s.Name)
			return false, nil
		}
		parity = &storage.Parity
	}
	for _, pool := range members[1:] {
		stamp, found := d.Plan.ledger.stamps[pool.Name]
		if !found {
			return false, status.Wait(status.Draining, "pool "+pool.Name+" has no stamped PVC on which to note the parity")
		}
		stamp.Parity = parity
		if err := d.Plan.ledger.write(ctx, stamp); err != nil {
			return false, err
		}
	}
	return true, nil
}
