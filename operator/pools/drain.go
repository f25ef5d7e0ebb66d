package pools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/heal"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	fastPoll = time.Second
	slowPoll = 15 * time.Second
	// A drain that failed or was refused is tried again after firstRetry, then ever more slowly.
	firstRetry     = 5 * time.Second
	longestRetry   = 10 * time.Minute
	retriesToStall = 4
)

// Unreachable is added to a finding that MinIO could have settled.
const Unreachable = " (the operator cannot reach MinIO on port 9000; its log has the cause)"

// DrainBegun reports whether the operator has begun to drain the pool.
func (p *Plan) DrainBegun(pool string) bool { return p.ledger.stamps[pool].Stage != "" }

// Drainer takes one step with every drain of a tenant.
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
	Events  status.Events
	Memory  *Memory
	Now     time.Time

	states []minio.PoolState
	result Result
}

// Memory holds the back-off of each pool's drain.
type Memory struct{ attempts map[string]attempts }

type attempts struct {
	count int
	next  time.Time
	// refusal is MinIO's answer to the last, if it said no.
	refusal string
}

// Result is what a step found.
type Result struct {
	// Hold keeps new generations back: a restart would stop the drain for minutes.
	Hold *status.Finding
	// Drained is set if a pool has just been stamped as drained, which outdates the plan.
	Drained  bool
	Findings []*status.Finding
	// Status is nil if MinIO was not asked, and lacks the pools that have no drain.
	Status map[string]*v2.DrainStatus
	// Poll is when to look again, or zero.
	Poll time.Duration
}

// subject is a member and MinIO's account of it.
type subject struct {
	Pool
	// index is its place in the committed list.
	index int
	state minio.PoolState
	stamp Stamp
}

func (p Pool) flagged() bool { return p.Spec != nil && p.Spec.Decommission }

// unwanted reports whether the user wants the pool gone, in either way.
func (p Pool) unwanted() bool { return p.Spec == nil || p.Spec.Decommission }

// Step starts, follows, repeats or cancels drains, and stamps a pool that is proven empty.
func (d *Drainer) Step(ctx context.Context) (Result, error) {
	members := d.Plan.With(Member)
	if d.Memory.attempts == nil {
		d.Memory.attempts = map[string]attempts{}
	}
	if d.Servers == nil || len(d.Servers.Generation.Pools) == 1 {
		d.unasked(members, "")
		return d.result, nil
	}
	var err error
	if d.states, err = d.Servers.Pools(ctx); err != nil {
		logr.FromContextOrDiscard(ctx).Info("cannot ask MinIO about its pools", "error", err.Error())
		d.unasked(members, Unreachable)
		return d.result, nil
	}
	d.result.Status = map[string]*v2.DrainStatus{}
	for _, pool := range members {
		index := d.indexOf(pool.Name)
		if err := d.stepPool(ctx, subject{pool, index, d.states[index], d.Plan.ledger.stamps[pool.Name]}); err != nil {
			return d.result, err
		}
	}
	return d.result, nil
}

func (d *Drainer) unasked(members []Pool, why string) {
	for _, pool := range members {
		switch {
		case pool.Spec == nil:
			d.notDrained(pool, "is not known to be drained"+why)
		case pool.flagged() && d.Plan.lastToStay(pool):
		case pool.flagged():
			d.wait("the decommission of pool %s waits for MinIO%s", pool.Name, why)
		case d.Plan.ledger.stamps[pool.Name].Stage != "":
			d.wait("cancelling the drain of pool %s waits for MinIO%s", pool.Name, why)
		}
	}
}

func (d *Drainer) stepPool(ctx context.Context, s subject) error {
	if shown := describe(s); shown != nil {
		d.result.Status[s.Name] = shown
	}
	switch {
	case !s.unwanted() && s.stamp.Stage != "":
		return d.cancel(ctx, s)
	case s.state.Drain == minio.DrainRunning:
		d.follow(s)
	case !s.unwanted():
	case s.state.Drain == minio.DrainComplete:
		return d.confirm(ctx, s)
	case s.flagged(), s.stamp.Stage != "" && s.state.Drain == minio.DrainFailed:
		return d.begin(ctx, s)
	case s.state.Drain == minio.NotDrained:
		d.notDrained(s.Pool, "is not drained")
	default:
		d.notDrained(s.Pool, "is not drained (MinIO reports its drain as "+string(s.state.Drain)+")")
	}
	return nil
}

func (d *Drainer) follow(s subject) {
	d.hold(s)
	switch {
	case s.Spec == nil && s.stamp.Stage != Confirming:
		d.result.Findings = append(d.result.Findings, status.Stall(status.PoolNotDrained, fmt.Sprintf(
			"pool %s is gone from spec.pools but still draining; it keeps running, and is removed once MinIO reports the drain complete", s.Name)))
	case s.stamp.Stage == Confirming:
		d.wait("pool %s is being drained a second time, for objects that arrived during the first", s.Name)
	case s.flagged():
		d.wait("pool %s is draining; see status.pools for its progress", s.Name)
	}
	if d.poll(slowPoll); d.Now.Sub(s.state.Started) < time.Minute {
		d.poll(fastPoll)
	}
}

func (d *Drainer) hold(s subject) {
	d.result.Hold = status.Wait(status.Draining, fmt.Sprintf(
		"a change of configuration waits until the drain of pool %s has ended; cancel the drain to apply it sooner", s.Name))
}

// begin starts a drain, or starts one over that failed or was cancelled.
func (d *Drainer) begin(ctx context.Context, s subject) error {
	tried := d.Memory.attempts[s.Name]
	switch {
	case d.Plan.lastToStay(s.Pool):
		return nil
	case d.Now.Before(tried.next):
		d.reportRetry(s, tried)
		return nil
	case slices.ContainsFunc(d.states, func(other minio.PoolState) bool { return other.Drain == minio.DrainRunning }),
		d.result.Hold != nil, d.result.Drained, len(d.Plan.With(Leaving)) > 0, d.anotherIsFinishing(s):
		d.wait("pool %s is drained after the pool that is being removed", s.Name)
		return nil
	case !d.Settled, len(d.Plan.With(Joining)) > 0, d.Plan.record.Paused, s.flagged() && d.Plan.orphaned():
		d.wait("pool %s is drained once the tenant is not paused and the rest of the spec is in effect", s.Name)
		return nil
	case len(d.Servers.Serving()) < len(d.Servers.Generation.Pools.Members()):
		d.wait("pool %s is drained once every server serves", s.Name)
		return nil
	}
	if refusal := d.checkRoom(ctx, s); refusal != nil {
		d.result.Findings = append(d.result.Findings, refusal)
		d.poll(slowPoll)
		return nil
	}
	facts := d.Facts
	facts.Pool = d.Servers.Generation.Pools[s.index]
	objection, err := d.Healer.Objection(ctx, safety.Drain, facts)
	if err != nil {
		return err
	}
	if objection != nil {
		d.wait("%s", objection.About("the drain of pool "+s.Name))
		return nil
	}
	if s.stamp.Stage == "" {
		// First the stamp: a drain without one is taken for the user's own.
		if err := d.setStage(ctx, s, Draining, Pass{}); err != nil {
			return err
		}
	}
	d.start(ctx, s, "DrainStarted", "pool "+s.Name+" is draining")
	return nil
}

func (d *Drainer) anotherIsFinishing(s subject) bool {
	return slices.ContainsFunc(d.Plan.With(Member), func(other Pool) bool {
		return other.Name != s.Name && other.unwanted() && d.states[d.indexOf(other.Name)].Drain == minio.DrainComplete
	})
}

// indexOf finds a member in the committed list. Outside a round that holds them all.
func (d *Drainer) indexOf(name string) int {
	return slices.IndexFunc(d.Servers.Generation.Pools, func(listed protocol.Pool) bool { return listed.Name == name })
}

func (d *Drainer) start(ctx context.Context, s subject, reason, message string) {
	tried := d.Memory.attempts[s.Name]
	tried.next, tried.refusal = d.Now.Add(min(firstRetry<<min(tried.count, 10), longestRetry)), ""
	tried.count++
	if err := d.Servers.Command(ctx, s.index, servers.Admin.StartDrain); err != nil {
		tried.refusal = status.Clip(err.Error(), 300)
		d.reportRetry(s, tried)
	} else {
		d.Events.Normal(reason, message)
		d.hold(s)
		d.wait("%s", message)
		d.poll(fastPoll)
	}
	d.Memory.attempts[s.Name] = tried
}

func (d *Drainer) reportRetry(s subject, tried attempts) {
	cause := fmt.Sprintf("MinIO reports the drain of pool %s as %s; its reason is in the log of %s",
		s.Name, cmp.Or(s.state.Drain, "not begun"), d.Servers.Generation.Pools[s.index].Pod(0))
	if tried.refusal != "" {
		cause = fmt.Sprintf("MinIO did not start the drain of pool %s: %s", s.Name, tried.refusal)
	}
	d.result.Findings = append(d.result.Findings, &status.Finding{
		Reason: status.DrainFailed, Stalled: tried.count >= retriesToStall,
		Message: cause + ". The pool stays, and the drain is tried again",
	})
	d.poll(min(tried.next.Sub(d.Now), slowPoll))
}

// cancel follows decommission going back to false.
func (d *Drainer) cancel(ctx context.Context, s subject) error {
	// MinIO would resume a failed drain at its next start.
	if s.state.Drain == minio.DrainRunning || s.state.Drain == minio.DrainFailed {
		err := d.Servers.Command(ctx, s.index, servers.Admin.CancelDrain)
		if err != nil && s.state.Drain == minio.DrainRunning {
			d.wait("MinIO has not yet cancelled the drain of pool %s, which it cannot in the 3 minutes after a restart: %s", s.Name, status.Clip(err.Error(), 300))
			return nil
		}
		d.Events.Warning("DrainCancelled", "the drain of pool "+s.Name+" is cancelled; MinIO reads from the pool but puts no new object there")
		d.wait("the drain of pool %s is being cancelled", s.Name)
		d.poll(fastPoll)
	}
	delete(d.Memory.attempts, s.Name)
	return d.setStage(ctx, s, "", Pass{})
}

func (d *Drainer) setStage(ctx context.Context, s subject, stage Stage, firstPass Pass) error {
	if s.stamp.Pool == "" {
		return status.Stall(status.InvalidPool, "pool "+s.Name+" has no stamped PVC on which to note its drain; restore its entry in spec.pools and let its pods start")
	}
	s.stamp.Stage, s.stamp.FirstPass = stage, firstPass
	return d.Plan.ledger.write(ctx, s.stamp)
}

// lastToStay refuses the drain of a pool whose objects would have nowhere to go.
func (p *Plan) lastToStay(pool Pool) bool {
	if slices.ContainsFunc(p.With(Member, Joining), func(other Pool) bool { return !other.flagged() && other.Name != pool.Name }) {
		return false
	}
	p.refuse("pool %s cannot be decommissioned, because no pool would stay; add one first", pool.Name)
	return true
}

func (d *Drainer) notDrained(pool Pool, how string) {
	message := fmt.Sprintf("pool %s is gone from spec.pools but %s, so it keeps running; put its entry back (name: %s, servers: %d, volumesPerServer: %d), with decommission: true if it is to go",
		pool.Name, how, pool.Name, pool.Shape.Servers, pool.Shape.Drives)
	d.result.Findings = append(d.result.Findings, status.Stall(status.PoolNotDrained, message))
	d.poll(firstRetry)
}

func (d *Drainer) wait(format string, args ...any) {
	d.result.Findings = append(d.result.Findings, status.Wait(status.Draining, fmt.Sprintf(format, args...)))
	d.poll(slowPoll)
}

func (d *Drainer) poll(after time.Duration) {
	if d.result.Poll == 0 || after < d.result.Poll {
		d.result.Poll = after
	}
}
