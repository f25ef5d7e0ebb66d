package pools

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
)

// begin takes a drain that does not run towards its next start. The first start
// only closes the pool, and the guard cancels it. The one after that moves the objects.
func (d *Drainer) begin(ctx context.Context, s subject) error {
	r := s.removal
	if s.stamp.Stage != "" {
		err := d.setStage(ctx, &s, Checking)
		if err != nil {
			return err
		}
	}
	if s.Spec == nil {
		d.stillDraining(s)
	}
	if d.Plan.lastToStay(s.Pool) {
		return nil
	}
	remains := fmt.Sprintf("pool %s is not empty after a complete drain: %s; if that stays so, read those objects, delete them and write them again", s.Name, s.stamp.Remains)
	if s.stamp.Remains != "" && r.cause == "" {
		r.backOff(d.Now, v2.DrainPending, remains)
	}
	facts, tight := d.gather(ctx, s)
	if d.Now.Before(r.next) {
		d.reportRetry(r)
		return nil
	}
	objection, err := d.Healer.Objection(ctx, safety.Drain, facts)
	if err != nil {
		return err
	}
	if objection != nil {
		d.object(s, objection, "the drain")
		if objection.Verdict != safety.Refused && d.Now.Sub(r.movedAt) < time.Minute {
			d.Report.RequeueWithin(fastPoll)
		}
		return nil
	}
	if tight != "" && r.inspection.closed {
		d.Report.Events.Warning(status.NotEnoughRoom, tight+"; the drain begins, because all objects that MinIO has counted would fit")
	}
	return d.start(ctx, s, facts.Drain.Buckets)
}

func (d *Drainer) factsOf(s subject) safety.Facts {
	facts := d.Facts
	facts.Pool = s.listed
	facts.Drain = safety.DrainFacts{
		// A member without an entry may be a slip, such as a rename, so nothing irreversible begins meanwhile.
		Settled:     d.Settled && len(d.Plan.With(Joining)) == 0 && (s.Spec == nil || !d.Plan.orphaned()),
		Ahead:       d.ahead(s),
		CannotProve: d.Plan.pods.CannotProveEmpty(s.listed),
		Closed:      s.state.Drain != minio.NotDrained,
	}
	return facts
}

// ahead names the pool whose removal comes before this one's, or is "".
func (d *Drainer) ahead(s subject) string {
	first := ""
	for _, other := range d.Plan.With(Member, Leaving) {
		if other.Name == s.Name {
			continue
		}
		state, stamp := d.states[d.indexOf(other.Name)], d.Plan.stamps.byPool[other.Name]
		busy := state.Drain == minio.DrainRunning || d.Memory.of(other.Name).start != nil
		finishing := other.Role == Leaving || (other.unwanted() && state.Drain == minio.DrainComplete && stamp.Remains == "")
		// One that has begun goes before one that has not, and otherwise the list decides.
		begun, earlier := stamp.Stage != "", d.indexOf(other.Name) < s.index
		precedes := (begun && (s.stamp.Stage == "" || earlier)) || (other.flagged() && s.stamp.Stage == "" && earlier)
		if first == "" && (busy || finishing || precedes) {
			first = other.Name
		}
	}
	return first
}

// gather takes the inspection a step further, and returns what the checks need. tight is set if room may be short.
func (d *Drainer) gather(ctx context.Context, s subject) (facts safety.Facts, tight string) {
	facts = d.factsOf(s)
	f, r := &facts.Drain, s.removal
	if f.Ahead != "" || !f.Settled {
		r.dropInspection()
		return facts, ""
	}
	f.NoRoom, tight = d.room(ctx, s)
	if f.Closed {
		f.Unaware, f.Unasked = d.Servers.Unaware(ctx, s.index)
	}
	drain, err := d.Servers.Drain(s.index)
	if err != nil {
		f.Silent = status.Clip(err.Error(), 300)
		return facts, tight
	}
	// While a server still writes to the pool, it counts as open, and the next start only closes it.
	closed := f.Closed && len(f.Unaware) == 0
	d.dropIfDeaf(ctx, s)
	if r.inspection != nil && r.inspection.closed != closed {
		r.dropInspection()
	}
	if r.inspection == nil && len(f.Unasked) > 0 {
		f.Silent = status.List(f.Unasked) + " cannot be asked"
		return facts, tight
	}
	if r.inspection == nil {
		r.inspection, r.movedAt = newInspection(context.WithoutCancel(ctx), drain, closed, d.Now, d.Wake), d.Now
		if closed {
			r.inspection.uploading = d.Servers.Generation.Pools.Members()
		}
	}
	in := r.inspection
	in.refresh(d.Now, safety.ConsentOf(d.Plan.tenant.Annotations))
	d.awaitUploads(ctx, in)
	// A listing leaves out keys that a server has missed, and an upload that is under way may land behind the scan.
	facts.Healed = d.Healer.Healed(d.Servers.Pods)
	if len(in.uploading) == 0 && facts.AllHealed().Verdict == safety.Yes {
		in.scanKeys()
	}
	f.Uploading = in.uploading
	f.Exposure, f.Unchecked = in.facts()
	d.lookForOpenUploads(in, f)
	return facts, tight
}

// dropIfDeaf ends an inspection that may have missed a client's request.
func (d *Drainer) dropIfDeaf(ctx context.Context, s subject) {
	in := s.removal.inspection
	if in == nil {
		return
	}
	select {
	case err := <-in.deaf:
		logr.FromContextOrDiscard(ctx).Info("the check of a drain begins again", "pool", s.Name, "error", err.Error())
		s.removal.dropInspection()
	default:
	}
}

func (d *Drainer) start(ctx context.Context, s subject, buckets []servers.Bucket) error {
	r, in := s.removal, s.removal.inspection
	// The stamp comes first, since a drain without one is taken for the user's own.
	s.stamp.Remains = ""
	if err := d.setStage(ctx, &s, Draining); err != nil {
		return err
	}
	if err := d.renewLease(ctx, s); err != nil {
		return err
	}
	d.block(s.Pool)
	d.Report.RequeueWithin(fastPoll)
	if in.closed {
		r.dropGuard()
		if !in.clear() {
			d.wait("a client has just changed an object of pool %s, which is checked again", s.Name)
			return nil
		}
		r.queued, r.moved, r.movedAt, r.cause, r.ended = buckets, 0, d.Now, "", ""
		d.wait("pool %s is draining; see status.pools for its progress", s.Name)
	} else {
		d.keepGuard(ctx, s)
		r.closings++
		if r.closings > 1 {
			r.backOff(d.Now, v2.DrainPending, "not every server has learned that pool "+s.Name+" is closed")
		}
		d.wait("pool %s is being closed, so that its objects stand still while they are checked", s.Name)
	}
	startCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.moves, r.stopStart = in.closed, stop
	r.start = startJob(startCtx, d.Wake, in.drain.Start)
	d.collectStart(s.Pool)
	return nil
}

// collectStart takes in the outcome of a start that has ended.
func (d *Drainer) collectStart(pool Pool) {
	r := d.Memory.of(pool.Name)
	if r.start == nil || r.start.running() {
		return
	}
	err := r.start.err
	r.stopStart()
	r.start, r.movedAt = nil, d.Now
	switch {
	case err != nil:
		r.closings = 0
		r.backOff(d.Now, v2.DrainPending, fmt.Sprintf("MinIO did not start the drain of pool %s: %s", pool.Name, status.Clip(err.Error(), 300)))
		d.reportRetry(r)
	case r.moves:
		d.Report.Events.Normal("DrainStarted", "pool "+pool.Name+" is draining")
	default:
		d.Report.Events.Normal("PoolClosed", "pool "+pool.Name+" takes no new object, and is drained once its objects are checked")
	}
}

func (d *Drainer) reportRetry(r *removal) {
	d.Report.Add(&status.Finding{
		Reason: status.DrainFailed, Stalled: r.tries >= retriesToStall,
		Message: r.cause + ". The pool stays, and the drain is tried again",
	})
	d.Report.RequeueWithin(min(r.next.Sub(d.Now), slowPoll))
}
