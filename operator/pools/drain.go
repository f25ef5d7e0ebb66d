package pools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/heal"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	fastPoll = time.Second
	// slowPoll also bounds how long a drain runs on after versioning was suspended.
	slowPoll = 5 * time.Second
)

// unreachable is added to a finding that MinIO could have settled.
const unreachable = " (the operator cannot reach MinIO on port 9000; its log has the cause)"

// DrainBegun reports whether the pool's drain is one that decommission: false would cancel.
func (p *Plan) DrainBegun(pool string) bool {
	stamp := p.stamps.byPool[pool]
	return stamp.Stage != "" && !stamp.ByHand
}

// Drainer takes one step with every drain of a tenant.
//
// A drain moves clients' objects only while an inspection has cleared it. Any
// other is cancelled, whoever began it, and is started again once the checks pass.
type Drainer struct {
	Plan *Plan
	// Servers is nil while MinIO cannot be asked, or while a generation that is
	// in flight could rename the pools: MinIO forgets the drain of a renamed
	// pool, and writes to it again.
	Servers *servers.Servers
	// Healer is set whenever Servers is. Facts is what it needs beside its own.
	Healer *heal.Healer
	Facts  safety.Facts
	// Settled is set if the tenant runs what the spec asks for. Only then does a drain begin.
	Settled bool
	Report  *status.Report
	Memory  *Memory
	// Wake brings about another pass. Any goroutine may call it.
	Wake func()
	Now  time.Time

	states []minio.PoolState
	result Result
}

// Result is what a step found.
type Result struct {
	// Blocked keeps new generations back: a restart would stop the drain for minutes.
	Blocked *status.Finding
	// Restamped is set if a pool has just begun or ceased to leave, which outdates the plan.
	Restamped bool
	// Renew lists the pods that must be replaced, if their successors would differ, before their pool can go.
	Renew []string
	// Status is nil if MinIO was not asked, and lacks the pools that have no drain.
	Status map[string]*v2.DrainStatus
}

// subject is a member and MinIO's account of it.
type subject struct {
	Pool
	// listed is its entry in the committed list, and index its place there.
	listed  protocol.Pool
	index   int
	state   minio.PoolState
	stamp   Stamp
	removal *removal
}

func (p Pool) flagged() bool { return p.Spec != nil && p.Spec.Decommission }

// unwanted reports whether the user wants the pool gone, in either way.
func (p Pool) unwanted() bool { return p.Spec == nil || p.Spec.Decommission }

// Step starts, follows, repeats or cancels drains, and stamps a pool that MinIO has emptied.
func (d *Drainer) Step(ctx context.Context) (Result, error) {
	members := d.Plan.With(Member)
	maps.DeleteFunc(d.Memory.removals, func(name string, r *removal) bool {
		i := d.Plan.index(name)
		gone := i < 0 || d.Plan.Pools[i].Role == Removed
		if gone {
			r.stopWatching()
		}
		return gone
	})
	err := d.heedPods(ctx)
	if err != nil || d.result.Restamped {
		return d.result, err
	}
	if d.Servers == nil || len(d.Servers.Generation.Pools) == 1 {
		d.Memory.Stop()
		d.unasked(members, "")
		return d.result, nil
	}
	// A start that ends after MinIO's answer must count as still under way.
	for _, pool := range members {
		d.collectStart(pool)
	}
	d.states, err = d.Servers.Pools(ctx)
	if err != nil {
		logr.FromContextOrDiscard(ctx).Info("cannot ask MinIO about its pools", "error", err.Error())
		d.unasked(members, unreachable)
		return d.result, nil
	}
	d.result.Status = map[string]*v2.DrainStatus{}
	for _, pool := range members {
		err = d.stepPool(ctx, d.subjectOf(pool))
		if err != nil {
			return d.result, err
		}
		s := d.subjectOf(pool)
		d.keepGuard(ctx, s)
		if err := d.renewLease(ctx, s); err != nil {
			return d.result, err
		}
		shown := describe(s)
		if shown != nil {
			d.result.Status[s.Name] = shown
		}
	}
	return d.result, nil
}

func (d *Drainer) subjectOf(pool Pool) subject {
	index := d.indexOf(pool.Name)
	return subject{pool, d.Servers.Generation.Pools[index], index, d.states[index], d.Plan.stamps.byPool[pool.Name], d.Memory.of(pool.Name)}
}

// indexOf finds a member in the committed list. Outside a round that holds them all.
func (d *Drainer) indexOf(name string) int { return d.Servers.Generation.Pools.Index(name) }

func (d *Drainer) unasked(members []Pool, why string) {
	for _, pool := range members {
		stamp := d.Plan.stamps.byPool[pool.Name]
		going := pool.unwanted() || stamp.ByHand
		// A drain that may be running goes on blocking changes, unless the user has called it off.
		if stamp.Stage == Draining && going {
			d.block(pool)
		}
		switch {
		case pool.Spec == nil:
			d.notDrained(pool, "is not known to be drained"+why)
		case pool.flagged() && d.Plan.lastToStay(pool):
		case pool.flagged() && stamp.Stage == "" && d.Facts.Hold != nil:
			d.Report.Add(d.Facts.Hold)
		case pool.flagged(), stamp.ByHand:
			d.wait("the decommission of pool %s waits for MinIO%s", pool.Name, why)
		case stamp.Stage != "":
			d.wait("cancelling the drain of pool %s waits for MinIO%s", pool.Name, why)
		}
	}
}

func (d *Drainer) stepPool(ctx context.Context, s subject) error {
	err := d.noteOwner(ctx, &s)
	if err != nil {
		return err
	}
	r := s.removal
	switch {
	case r.start != nil:
		d.block(s.Pool)
		d.wait("MinIO is starting the drain of pool %s, for which it first heals every bucket", s.Name)
	case !s.unwanted() && !s.stamp.ByHand:
		return d.callOff(ctx, s)
	case s.state.Drain == minio.DrainRunning:
		return d.follow(ctx, s)
	case s.state.Drain == minio.DrainComplete && s.stamp.Remains == "" && s.unwanted():
		return d.confirm(ctx, s)
	case s.state.Drain == minio.DrainComplete && !s.unwanted():
		return d.forget(ctx, s)
	case s.stamp.Stage == "" && s.Spec == nil && s.state.Drain == minio.NotDrained:
		d.notDrained(s.Pool, "is not drained")
	case s.stamp.Stage == "" && s.Spec == nil:
		d.notDrained(s.Pool, "is not drained (MinIO reports its drain as "+string(s.state.Drain)+")")
	case s.state.Drain == minio.DrainFailed:
		return d.clearFailure(ctx, s)
	case s.state.Drain == minio.DrainCancelled && r.inspection.isCleared() && !s.flagged():
		// The user has cancelled it with mc, and the spec does not ask for it.
		d.Report.RequeueWithin(fastPoll)
		return d.forget(ctx, s)
	case s.state.Drain == minio.DrainCancelled && r.inspection.isCleared():
		r.backOff(d.Now, v2.DrainCancelled, "MinIO reports the drain of pool "+s.Name+" as cancelled")
		return d.begin(ctx, s)
	default:
		return d.begin(ctx, s)
	}
	return nil
}

// noteOwner takes charge of a drain that was begun with mc, and hands it to the spec once that asks for it too.
func (d *Drainer) noteOwner(ctx context.Context, s *subject) error {
	_, fired := s.removal.guard.state()
	if fired {
		s.removal.dropGuard()
	}
	switch {
	case s.stamp.Stage == "" && (fired || s.state.Drain == minio.DrainRunning):
		s.stamp.ByHand = !s.flagged()
		err := d.setStage(ctx, s, Draining)
		if err == nil {
			d.Report.Events.Warning("DrainInterrupted", "the drain of pool "+s.Name+" was begun with mc; it is cancelled, and goes on once the operator has checked that it loses nothing")
		}
		return err
	case s.stamp.ByHand && s.flagged():
		s.stamp.ByHand = false
		return d.setStage(ctx, s, s.stamp.Stage)
	}
	return nil
}

// keepGuard has a guard watch every pool whose drain is not cleared.
func (d *Drainer) keepGuard(ctx context.Context, s subject) {
	r := s.removal
	if d.Plan.record.Pending() != nil && !d.Plan.record.Suspended() {
		// A server that holds its clients back would wait for these requests to end before it stops.
		r.stopWatching()
		return
	}
	drain, err := d.Servers.Drain(s.index)
	watching, fired := r.guard.state()
	switch {
	case err != nil, r.inspection.isCleared():
	case fired:
		// It has fired during this pass, and the next must learn of that.
	case !watching || r.guard.pod != drain.Pod:
		r.dropGuard()
		r.guard = newGuard(context.WithoutCancel(ctx), drain, d.Wake)
	}
}

// renewLease tells the agent beside a drain that the operator watches it, and takes the lease back once none may run.
func (d *Drainer) renewLease(ctx context.Context, s subject) error {
	pod, lease := d.Servers.Pods[s.listed.Pod(0)], ""
	if pod == nil {
		return nil
	}
	if s.stamp.Stage == Draining {
		lease = d.Now.Truncate(slowPoll).UTC().Format(time.RFC3339)
	}
	return client.IgnoreNotFound(children.Annotate(ctx, d.Plan.stamps.client, pod.DeepCopy(), names.DrainLeaseAnnotation, lease))
}

func (d *Drainer) setStage(ctx context.Context, s *subject, stage Stage) error {
	if s.stamp.Pool == "" {
		return status.Stall(status.InvalidPool, "pool "+s.Name+" has no stamped PVC on which to note its drain; restore its entry in spec.pools and let its pods start")
	}
	s.stamp.Stage = stage
	return d.Plan.stamps.write(ctx, s.stamp)
}

// lastToStay refuses the drain of a pool whose objects would have nowhere to go.
func (p *Plan) lastToStay(pool Pool) bool {
	if slices.ContainsFunc(p.With(Member, Joining), func(other Pool) bool { return !other.flagged() && other.Name != pool.Name }) {
		return false
	}
	p.refuse("pool %s cannot be decommissioned, because no pool would stay; add one first", pool.Name)
	return true
}

func (d *Drainer) block(pool Pool) {
	d.result.Blocked = status.Wait(status.Draining, fmt.Sprintf(
		"a change of configuration waits until the drain of pool %s has ended; cancel the drain to apply it sooner", pool.Name))
}

func (d *Drainer) notDrained(pool Pool, how string) {
	message := fmt.Sprintf("pool %s is gone from spec.pools but %s, so it keeps running; put its entry back (name: %s, servers: %d, volumesPerServer: %d), with decommission: true if it is to go",
		pool.Name, how, pool.Name, pool.Shape.Servers, pool.Shape.Drives)
	d.Report.Add(status.Stall(status.PoolNotDrained, message))
	d.Report.RequeueWithin(slowPoll)
}

// object reports the check that holds a step back, and asks for new pods if that is what it waits for.
func (d *Drainer) object(s subject, objection *safety.Objection, step string) {
	if objection.Check == safety.PodsCanProve.Name {
		d.result.Renew = append(d.result.Renew, d.Plan.pods.CannotProveEmpty(s.listed)...)
	}
	subject := step + " of pool " + s.Name
	// Whatever else a drain that has not begun waits for, such as another held step, it waits for its owner too.
	if d.Facts.Hold != nil && s.state.Drain == minio.NotDrained && objection.Verdict != safety.Refused {
		d.Report.Add(d.Facts.Hold)
		return
	}
	if objection.Verdict != safety.Refused {
		d.wait("%s", objection.About(subject))
		return
	}
	reason := cmp.Or(objection.Reason, status.DrainFailed)
	d.Report.Add(status.Stall(reason, fmt.Sprintf("%s is refused by check %s: %s", subject, objection.Check, objection.Why)))
	d.Report.RequeueWithin(slowPoll)
}

func (d *Drainer) wait(format string, args ...any) {
	d.Report.Add(status.Wait(status.Draining, fmt.Sprintf(format, args...)))
	d.Report.RequeueWithin(slowPoll)
}

// Undrained returns what Step would find without an answer from MinIO.
func (p *Plan) Undrained() []*status.Finding {
	d := Drainer{Plan: p, Report: &status.Report{}}
	d.unasked(p.With(Member), "")
	return d.Report.Findings
}

// KeepNames reports whether MinIO will know its pools by the same names under the generation that is pending.
func KeepNames(s snapshot.Snapshot) bool {
	committed, next := s.Committed(), s.Generation(cmp.Or(s.Record.Pending(), s.Record.Committed))
	if committed == nil || next == nil {
		return false
	}
	before, after := config.PoolArguments(committed.Content), config.PoolArguments(next.Content)
	return len(after) >= len(before) && slices.Equal(before, after[:len(before)])
}
