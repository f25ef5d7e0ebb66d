package sim

import (
	"slices"
	"time"

	"lockstep.local/lockstep/protocol"
)

// patience covers a lost watch, the longest restart delay, a grace period and
// several rounds. The record's back-off comes on top.
const patience = 3 * time.Minute

// unsettled says what keeps the tenant from the state that its spec leads to, or "".
func (w *world) unsettled() string {
	rec := w.api.record
	switch {
	case rec == nil || w.operator.busy:
		return "the operator is at work"
	case rec.Round != nil || rec.Replacing != nil:
		return "a round or a replacement is under way"
	case rec.Proposed == nil || w.generations[rec.Proposed.ID].settings != w.spec.settings || !slices.Equal(rec.Proposed.Pools, w.spec.pools):
		return "the spec is not proposed"
	case w.stalled():
		return ""
	case !rec.Committed.Is(rec.Verified):
		return "the committed generation is not verified"
	case !rec.Committed.Is(rec.Proposed) && !failed(*rec, rec.Proposed):
		return "the proposal is not committed"
	}
	for _, p := range w.pods {
		switch {
		case !hasPool(rec.Committed.Pools, p.pool):
			if p.phase != gone && !hasPool(w.spec.pools, p.pool) {
				return "a pod of a removed pool remains"
			}
		case p.minio() == nil || !p.minio().healthy || p.agent == nil:
			return "a server takes no writes"
		case p.minio().hold != nil:
			return "a server holds its clients back"
		case p.saved.UID != rec.UID || p.saved.Revision != rec.Revision || p.agent.node.Status().Phase != protocol.PhaseServing:
			return "an agent is behind"
		case !slices.Contains(p.history.applied, application{rec.Committed.ID, never}):
			return "a pod has not applied the committed generation"
		}
	}
	return ""
}

// stalled says that the proposal has failed and only a new one can help: there
// is no generation to go back to, or the Secret has lost it.
func (w *world) stalled() bool {
	rec := *w.api.record
	if !failed(rec, rec.Proposed) {
		return false
	}
	return !w.secret.has(rec.Verified) || (failed(rec, rec.Committed) && !revertible(rec))
}

// settle runs until the tenant has converged. care is called once a second.
func (w *world) settle(care func()) {
	deadline := max(w.now, w.calmAt) + patience
	if rec := w.api.record; rec != nil && rec.Last != nil {
		// The round that the last fault spoils backs off four times as long again.
		deadline += min(4*time.Duration(rec.Last.BackoffSeconds)*sec, protocol.MaxBackoff)
	}
	for w.violation == nil {
		care()
		w.run(sec)
		why := w.unsettled()
		if why == "" {
			return
		}
		if w.now > deadline {
			w.fail(Converges, "%s", why)
		}
	}
}

// tend does what only a person can: approve the proposal, and pin the image
// when its tag has moved under some pods.
func (w *world) tend() {
	w.approve()
	if rec := w.api.record; rec != nil && rec.Round == nil {
		w.pinImages(rec.Committed)
	}
}

// checkIdle demands that a converged tenant writes, says and restarts nothing.
func (w *world) checkIdle() {
	w.run(maxMessageDelay + maxCallDelay)
	stamp, sent, starts := w.api.stamp, w.net.sent, w.starts()
	w.run(protocol.ReadInterval + sec)
	switch why := w.unsettled(); {
	case why != "":
		w.fail(Converges, "after converging, %s", why)
	case w.api.stamp != stamp || w.net.sent != sent || !slices.Equal(w.starts(), starts):
		w.fail(Once, "an idle tenant writes, gossips or restarts")
	}
}

// starts counts each pod's MinIO processes so far.
func (w *world) starts() []int {
	starts := make([]int, len(w.pods))
	for i, p := range w.pods {
		starts[i] = p.history.starts
	}
	return starts
}

// checkStarts bounds how often each server of the spec has started since before.
func (w *world) checkStarts(broken Invariant, before []int, least, most int) {
	for i, p := range w.pods {
		starts := p.history.starts
		if i < len(before) {
			starts -= before[i]
		}
		if hasPool(w.spec.pools, p.pool) && (starts < least || starts > most) {
			w.fail(broken, "%s started %d times, not %d to %d", p.name, starts, least, most)
		}
	}
}
