package sim

import (
	"slices"
	"time"

	"lockstep.local/lockstep/protocol"
)

// onWriteSent judges Applied first when the opener acts. A pod may be replaced
// after it answered, so an incarnation that has just gone counts too.
func (o *oracle) onWriteSent(next protocol.Record) {
	if next.Round == nil {
		return
	}
	o.checkBackoff(next)
	for _, p := range o.w.pods {
		member := hasPool(next.Round.Target.Pools, p.pool) || slices.Contains(next.Former, p.name) ||
			(next.Committed != nil && hasPool(next.Committed.Pools, p.pool))
		applied := func(a application) bool { return a.id == next.Round.Target.ID && a.until >= o.w.now-protocol.Silence }
		if member && !slices.Contains(next.Round.LeftOut, p.name) && !slices.ContainsFunc(p.history.applied, applied) {
			o.w.fail(AppliedFirst, "a round opens for %s, which %s has not applied", next.Round.Target.ID, p.name)
		}
		settled := p.phase == running && p.history.goneAt < o.w.now-protocol.Silence && !slices.Contains(next.Round.LeftOut, p.name)
		if settled && hasPool(next.Round.Target.Pools, p.pool) && !p.hasBinary(next.Round.Target.Binary) {
			o.w.fail(AppliedFirst, "a round opens for %s, whose binary %s lacks", next.Round.Target.ID, p.name)
		}
	}
}

// onWrite judges a write that lands.
func (o *oracle) onWrite(prev *protocol.Record, next protocol.Record) {
	w := o.w
	if err := next.Validate(); err != nil || next.UID != w.api.uid {
		w.fail(WellFormed, "a write stores an invalid record, or one of another object")
	}
	if prev == nil {
		if len(next.Former) > 0 {
			w.reached[RecordReplaced]++
		}
		return
	}
	if next.Revision != prev.Revision+1 {
		w.fail(WellFormed, "revision %d follows %d", next.Revision, prev.Revision)
	}
	if next.Round != nil && (next.Paused || next.Replacing != nil) {
		w.fail(HoldsHold, "a round is open under a hold")
	}
	switch {
	case prev.Round == nil && next.Round != nil:
		o.onOpen(*prev, *next.Round)
	case prev.Round != nil && next.Round == nil:
		o.onRoundEnd(*prev, next)
	case prev.Committed != nil && !next.Committed.Is(prev.Committed):
		w.fail(OneGeneration, "the committed generation changes without a round")
	}
	if next.Failed != nil && (prev.Failed == nil || prev.Failed.ID != next.Failed.ID) {
		o.onFailed(*prev, next.Failed.ID)
	}
	if next.Verified != nil && !next.Verified.Is(prev.Verified) {
		o.onVerify(next)
	}
}

func failed(rec protocol.Record, ref *protocol.Ref) bool {
	return ref != nil && rec.Failed != nil && rec.Failed.ID == ref.ID
}

// revertible is rule 5's condition.
func revertible(rec protocol.Record) bool {
	return failed(rec, rec.Committed) && rec.Verified != nil &&
		slices.Equal(rec.Verified.Pools, rec.Committed.Pools) && rec.Verified.Binary == rec.Committed.Binary
}

func (o *oracle) onOpen(rec protocol.Record, round protocol.Round) {
	w, target := o.w, &round.Target
	proposed := target.Is(rec.Proposed) && !rec.AwaitsApproval
	switch {
	case target.Is(rec.Committed):
		w.fail(Once, "a round opens for %s, which is committed", target.ID)
	case failed(rec, target):
		w.fail(SafeRevert, "%s is tried again after it failed", target.ID)
	case proposed:
	case target.Is(rec.Verified) && revertible(rec) && target.Binary == rec.Verified.Binary:
	case target.Is(rec.Proposed):
		w.fail(HoldsHold, "a round opens for %s without approval", target.ID)
	case target.Is(rec.Verified):
		w.fail(SafeRevert, "a round goes back from %s to %s", describeRef(rec.Committed), target.ID)
	default:
		w.fail(OnlyProposed, "a round opens for %s, but %s is proposed", target.ID, describeRef(rec.Proposed))
	}
	if len(round.LeftOut) > 0 {
		stays := func(pod string) bool { return !slices.Contains(round.LeftOut, pod) }
		switch {
		case rec.Committed != nil && !slices.Equal(rec.Committed.Pools, target.Pools):
			w.fail(QuorumKept, "%s are left out of a pool change", round.LeftOut)
		case !takesWrites(target.Pools, stays):
			w.fail(QuorumKept, "without %s an erasure set takes no writes", round.LeftOut)
		}
	}
}

// checkBackoff lets the opener skip the back-off only if no member was serving
// when it answered, which was within the last Silence.
func (o *oracle) checkBackoff(rec protocol.Record) {
	w := o.w
	current := w.api.record != nil && w.api.stamp == rec.Stamp
	if !current || rec.Last == nil || rec.Committed == nil || w.now >= o.endedAt+time.Duration(rec.Last.BackoffSeconds)*sec {
		return
	}
	w.reached[BackoffSkipped]++
	for _, p := range w.pods {
		if a := p.agent; a != nil && a.toldHealthy != nil && a.toldHealthy == p.minio() &&
			a.healthyAt < w.now-protocol.Silence && !slices.Contains(rec.Round.LeftOut, p.name) {
			w.fail(BacksOff, "a round opens %s after the last was abandoned, while %s serves", w.now-o.endedAt, p.name)
		}
	}
}

func (o *oracle) onRoundEnd(prev, next protocol.Record) {
	w, round := o.w, prev.Round
	o.endedAt = w.now
	if next.Last.Outcome == protocol.Abandoned {
		w.reached[Abandoned]++
		if describeRef(next.Committed) != describeRef(prev.Committed) {
			w.fail(OneGeneration, "an abandoned round changes the committed generation")
		}
		return
	}
	if !next.Committed.Is(&round.Target) {
		w.fail(OnlyProposed, "a round for %s commits %s", round.Target.ID, describeRef(next.Committed))
	}
	if i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.minio() != nil }); i >= 0 {
		w.fail(OneGeneration, "%s is committed while %s runs %s", round.Target.ID, w.pods[i].name, o.running.ID)
	}
	o.checkNothingDropped(prev, next)
	w.reached.countCommit(o.committed, prev, next)
	o.committed = next.Committed
}

func (o *oracle) onFailed(rec protocol.Record, id protocol.ID) {
	o.w.reached[MarkedFailed]++
	switch exits := o.w.generations[id].exits; {
	case rec.Committed == nil || rec.Committed.ID != id || rec.Committed.Is(rec.Verified):
		o.w.fail(SafeRevert, "%s is marked as failed, but is not on trial", id)
	case exits < protocol.FatalExits:
		o.w.fail(SafeRevert, "%s is marked as failed after %d exits", id, exits)
	}
}

func (o *oracle) onVerify(rec protocol.Record) {
	g := o.w.generations[rec.Verified.ID]
	for _, p := range o.w.pods {
		if hasPool(g.Pools, p.pool) && p.history.served != g && !slices.Contains(rec.Last.LeftOut, p.name) {
			o.w.fail(SafeRevert, "%s is marked as verified, but never took writes on %s", g.ID, p.name)
		}
	}
}
