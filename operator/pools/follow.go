package pools

import (
	"context"
	"fmt"
	"time"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/status"
)

const (
	// systemFilesTime is how long a drain that is not cleared is left to the guard, which lets it move MinIO's own files.
	systemFilesTime = time.Minute
	// A drain that moves nothing for standstill is started over. That doubles with each try, so that the largest object gets through.
	standstill = 15 * time.Minute
	// windDown outlasts the pause of a worker that lists a deleted bucket. Until that worker ends, it would mark the next drain as failed.
	windDown = 10 * time.Second
)

// follow deals with a drain that MinIO calls running.
func (d *Drainer) follow(ctx context.Context, s subject) error {
	r := s.removal
	d.block(s.Pool)
	if d.Now.Sub(s.state.Started) < time.Minute {
		d.Report.RequeueWithin(fastPoll)
	}
	if s.Spec == nil {
		d.stillDraining(s)
	}
	err := d.setStage(ctx, &s, Draining)
	if err != nil {
		return err
	}
	d.dropIfDeaf(ctx, s)
	if !r.inspection.isCleared() {
		d.keepGuard(ctx, s)
		watching, _ := r.guard.state()
		if watching && d.Now.Sub(s.state.Started).Abs() < systemFilesTime {
			d.wait("the drain of pool %s is stopped for its checks once it has moved MinIO's own files", s.Name)
			return nil
		}
		d.cancel(ctx, s)
		return nil
	}

	r.inspection.refresh(d.Now, safety.ConsentOf(d.Plan.tenant.Annotations))
	facts := d.factsOf(s)
	facts.Drain.Exposure, _ = r.inspection.facts()
	objection := safety.RunningDrain.Objection(facts)
	stuck := d.whyStuck(s, facts.Drain.Build)
	switch {
	case objection != nil:
		r.inspection.revoke()
		d.cancel(ctx, s)
		d.object(s, objection, "the drain")
	case stuck != "":
		r.backOff(d.Now.Add(windDown), v2.DrainFailed, stuck)
		d.cancel(ctx, s)
	case s.flagged():
		d.wait("pool %s is draining; see status.pools for its progress", s.Name)
	}
	d.Report.RequeueWithin(slowPoll)
	return nil
}

// whyStuck says why the drain will not end unless it is started over, or is "".
func (d *Drainer) whyStuck(s subject, build *minio.Build) string {
	r := s.removal
	moved := s.state.ObjectsMoved + s.state.ObjectsFailed
	if moved != r.moved {
		r.moved, r.movedAt = moved, d.Now
	}
	idle := d.Now.Sub(r.movedAt)
	switch {
	case build.HangsOnDeletedBucket() && idle >= windDown && r.inspection.lacksAny(r.queued):
		return "a bucket was deleted during the drain of pool " + s.Name + ", which this release of MinIO never gets past"
	case idle >= standstill<<min(r.tries, 8):
		return fmt.Sprintf("the drain of pool %s moved no object for %s; the log of %s may say why", s.Name, standstill<<min(r.tries, 8), s.listed.Pod(0))
	}
	return ""
}

func (d *Drainer) stillDraining(s subject) {
	d.Report.Add(status.Stall(status.PoolNotDrained, fmt.Sprintf(
		"pool %s is gone from spec.pools but still draining; it keeps running, and is removed once it is empty", s.Name)))
}

// cancel asks MinIO to cancel the drain. Only its next answer about the pools shows that it has.
func (d *Drainer) cancel(ctx context.Context, s subject) {
	drain, err := d.Servers.Drain(s.index)
	if err == nil {
		err = drain.Cancel(ctx)
	}
	if err != nil {
		d.wait("MinIO has not yet cancelled the drain of pool %s, which it cannot in the 3 minutes after a restart of %s; if this lasts longer, delete that pod: %s",
			s.Name, s.listed.Pod(0), status.Clip(err.Error(), 300))
		return
	}
	d.wait("the drain of pool %s is being cancelled", s.Name)
	d.Report.RequeueWithin(fastPoll)
}

// clearFailure cancels a drain that has failed. A server resumes such a drain 3
// minutes after its start, even beside one that was started meanwhile. Until then
// it refuses the cancel, so a cancel that succeeds shows that none is to come.
func (d *Drainer) clearFailure(ctx context.Context, s subject) error {
	if s.removal.inspection.isCleared() {
		s.removal.backOff(d.Now, v2.DrainFailed, fmt.Sprintf("MinIO reports the drain of pool %s as failed; its reason is in the log of %s", s.Name, s.listed.Pod(0)))
	}
	err := d.setStage(ctx, &s, Checking)
	if err == nil {
		d.cancel(ctx, s)
	}
	return err
}

// callOff deals with a pool that is to stay. Its stamp stays until MinIO reports
// the drain as cancelled, since a drain without one would be taken for the user's own.
func (d *Drainer) callOff(ctx context.Context, s subject) error {
	if s.stamp.Stage == "" {
		s.removal.dropInspection()
		s.removal.forgetTries()
		return nil
	}
	s.removal.stopWatching()
	switch s.state.Drain {
	case minio.DrainRunning, minio.DrainFailed:
		d.cancel(ctx, s)
		return nil
	case minio.DrainCancelled:
		d.Report.Events.Warning("DrainCancelled", "the drain of pool "+s.Name+" is cancelled; MinIO reads from the pool but puts no new object there")
	}
	return d.forget(ctx, s)
}

// forget ends the operator's part in a drain.
func (d *Drainer) forget(ctx context.Context, s subject) error {
	s.removal.dropInspection()
	s.removal.forgetTries()
	s.stamp.ByHand, s.stamp.Remains = false, ""
	return d.setStage(ctx, &s, "")
}
