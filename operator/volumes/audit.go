package volumes

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
)

const (
	// auditLease ends an audit that the planner no longer asks for.
	auditLease = 2 * time.Minute
	// auditShelfLife is how long after its end an audit may permit a step.
	auditShelfLife = time.Minute
	// An audit that forbade a step is repeated after this, or after ten times
	// its own length, so that healing does not run for ever.
	auditRest = 20 * time.Second
)

// Verdict is a finished audit.
type Verdict struct {
	minio.Audit
	// Fresh says that it may permit a step, and Rested that it is time to repeat it.
	Fresh, Rested bool
}

// audit outlives the reconcile that starts it: it reads every object of a set.
type audit struct {
	set   minio.Set
	began time.Time
	// running is when it was last seen to run, so its end is no earlier.
	running time.Time
	// kept is when another set's audit last ran while this one was still fresh.
	kept time.Time
	// former is the last verdict on this set, which stands until this one is in.
	former *Verdict
	// retry says that it follows one that broke off.
	retry   bool
	results atomic.Int64
	cancel  context.CancelFunc
	lease   *time.Timer

	// found and err may be read once done is closed.
	done  chan struct{}
	found minio.Audit
	err   error
}

func (a *audit) ended() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

func (a *audit) verdict(now time.Time) *Verdict {
	if !a.ended() || a.err != nil {
		return a.former
	}
	return &Verdict{
		Audit:  a.found,
		Fresh:  now.Sub(a.running) < auditShelfLife || now.Sub(a.kept) < auditShelfLife,
		Rested: now.Sub(a.running) >= max(auditRest, 10*a.running.Sub(a.began)),
	}
}

// Mended reports whether a fresh audit has mended the set.
func (w *Witness) Mended(set minio.Set, now time.Time) bool {
	a := w.audits[set]
	return a != nil && a.ended() && a.err == nil && a.verdict(now).Fresh
}

// Audit starts an audit of the set, or keeps the running one going. It returns when to look again.
func (w *Witness) Audit(ctx context.Context, servers Servers, set minio.Set, now time.Time) (time.Duration, error) {
	// A step may need several sets. Long audits would otherwise outdate each other for ever.
	for other, a := range w.audits {
		if w.Mended(other, now) {
			a.kept = now
		}
	}
	previous := w.audits[set]
	if previous != nil && previous == w.last && !previous.ended() {
		previous.lease.Reset(auditLease)
		previous.running = now
		return min(time.Second+now.Sub(previous.began)/10, auditShelfLife/4), nil
	}
	server, err := servers.Dial(servers.Serving[0])
	if err != nil {
		return 0, err
	}
	a := &audit{set: set, began: now, running: now, done: make(chan struct{})}
	if previous != nil {
		if former := previous.verdict(now); former != nil {
			a.former = &Verdict{Audit: former.Audit, Rested: true}
		}
		a.retry = previous.ended() && previous.err != nil
	}
	ctx, a.cancel = context.WithCancel(context.WithoutCancel(ctx))
	a.lease = time.AfterFunc(auditLease, a.cancel)
	go a.run(ctx, server, w.last)
	if w.audits == nil {
		w.audits = map[minio.Set]*audit{}
	}
	w.audits[set], w.last = a, a
	return time.Second, nil
}

// run waits for the audit before it, since a server runs one at a time.
func (a *audit) run(ctx context.Context, server Server, before *audit) {
	defer close(a.done)
	defer a.lease.Stop()
	defer a.cancel()
	if before != nil {
		before.cancel()
		<-before.done
	}
	if a.found, a.err = server.Audit(ctx, a.set, a.results.Store); a.err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Info("An audit of an erasure set broke off", "pool", a.set.Pool, "set", a.set.Index, "error", a.err.Error())
	}
}

func (w *Witness) forgetAudits() {
	if w.audits = nil; w.last != nil {
		w.last.cancel()
	}
}

func (w *Witness) verdicts(now time.Time) (verdicts map[minio.Set]Verdict, auditing string) {
	verdicts = map[minio.Set]Verdict{}
	for set, a := range w.audits {
		if verdict := a.verdict(now); verdict != nil {
			verdicts[set] = *verdict
		}
		if a == w.last && a.retry {
			auditing = "the last try broke off; the operator's log says why"
		} else if a == w.last && !a.ended() {
			auditing = fmt.Sprintf("%d so far", a.results.Load())
		}
	}
	return verdicts, auditing
}
