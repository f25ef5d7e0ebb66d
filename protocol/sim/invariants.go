package sim

import (
	"fmt"
	"slices"
	"time"

	"lockstep.local/lockstep/protocol"
)

// Invariant names a property that every run must keep.
type Invariant string

// The design's invariants, and what its rules promise besides.
const (
	OneGeneration  Invariant = "One generation"
	AppliedFirst   Invariant = "Applied first"
	BootFromRecord Invariant = "Boot from the record"
	Once           Invariant = "Once"
	NoHarm         Invariant = "No harm from us"
	DataStays      Invariant = "Data stays"
	Converges      Invariant = "Converges"

	OnlyProposed  Invariant = "Only what is proposed"
	HoldsHold     Invariant = "Holds hold"
	SafeRevert    Invariant = "Safe revert"
	QuorumKept    Invariant = "Quorum kept"
	AlwaysThawed  Invariant = "Always thawed"
	StartTogether Invariant = "Start together"
	StartsAhead   Invariant = "Starts ahead"
	StopTogether  Invariant = "Stop together"
	BacksOff      Invariant = "Backs off"
	WellFormed    Invariant = "Well formed"
)

// Violation is the first broken invariant of a run.
type Violation struct {
	Invariant Invariant
	At        time.Duration
	Detail    string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("%q is broken at %.3fs: %s", v.Invariant, v.At.Seconds(), v.Detail)
}

func (w *world) fail(broken Invariant, format string, args ...any) {
	if w.violation == nil {
		w.violation = &Violation{broken, w.now, fmt.Sprintf(format, args...)}
	}
}

// history is what the oracle remembers of one pod name.
type history struct {
	starts int
	// applied lists what each incarnation applied, and until when it lived.
	applied []application
	// goneAt is when the last incarnation ended.
	goneAt time.Duration
	// served is the last generation that took writes here.
	served *generation
	// paused says that a round has stopped a server that took writes.
	paused bool
	// disturbed is the last time that the agent or the launcher could not act at once.
	disturbed window
}

type application struct {
	id    protocol.ID
	until time.Duration
}

func (h *history) onApplied(id protocol.ID) { h.applied = append(h.applied, application{id, never}) }

func (h *history) onGone(now time.Duration) {
	h.goneAt = now
	for i := range h.applied {
		h.applied[i].until = min(h.applied[i].until, now)
	}
}

// oracle sees the whole world, and is told of every change that an invariant
// speaks of. It judges without the protocol's own predicates, so that a bug
// in one of them cannot excuse itself.
type oracle struct {
	w *world
	// processes counts the MinIO processes, which all run running with binary.
	processes int
	running   *generation
	binary    string
	// committed is the latest commit under any record.
	committed *protocol.Ref
	// endedAt is when the last round ended.
	endedAt time.Duration
	// checked and checkedSecret are the versions that afterStep last compared.
	checked       *protocol.Record
	checkedSecret int

	// faultless and secretLost switch checks on and off.
	faultless, secretLost bool
	// rewound says that the store has been put behind a saved record.
	rewound bool
}

func (o *oracle) onStart(p *pod, g *generation, binary protocol.Binary) {
	w := o.w
	w.logf(p.name, "MinIO starts %s", g.ID)
	p.history.starts++
	if o.processes > 0 && (o.running != g || o.binary != binary.Checksum) {
		w.fail(OneGeneration, "%s starts %s (%s) while %s (%s) runs", p.name, g.ID, binary.Checksum, o.running.ID, o.binary)
	}
	o.processes, o.running, o.binary = o.processes+1, g, binary.Checksum
	switch c := o.committed; {
	case c == nil || c.ID != g.ID:
		w.fail(BootFromRecord, "%s starts %s, but %s is committed", p.name, g.ID, describeRef(c))
	case !hasPool(c.Pools, p.pool):
		w.fail(BootFromRecord, "%s starts %s, which does not list it", p.name, g.ID)
	case c.Binary != binary.Checksum || !slices.Contains(p.binaries, binary):
		w.fail(BootFromRecord, "%s starts %s with %v, but needs %s", p.name, g.ID, binary, c.Binary)
	}
}

func (o *oracle) onStartSent(p *pod, e protocol.Start) {
	if !slices.Contains(p.staged, e.ID) {
		o.w.fail(BootFromRecord, "%s starts %s, which is not on its disk", p.name, e.ID)
	}
}

func (o *oracle) onPrepare(p *pod, e protocol.Prepare) {
	rec := p.saved
	if ref := (&protocol.Ref{ID: e.ID}); !slices.Contains(p.staged, e.ID) || (!ref.Is(rec.Proposed) && !ref.Is(rec.Verified)) {
		o.w.fail(OnlyProposed, "%s loads %s ahead, which is not to come", p.name, e.ID)
	}
}

func (o *oracle) onLoad(p *pod, ahead bool) {
	if ahead {
		o.w.reached[StartedAhead]++
	} else if o.faultless && p.history.paused {
		o.w.fail(StartsAhead, "%s loads MinIO within the pause", p.name)
	}
	p.history.paused = false
}

func (o *oracle) onEnd() {
	if o.processes--; o.processes == 0 {
		o.running = nil
	}
}

// afterStep checks what no single call can: the stores against each other.
func (o *oracle) afterStep() {
	rec, s := o.w.api.record, &o.w.secret
	if rec == nil || o.secretLost || (o.checked == rec && o.checkedSecret == s.version) {
		return
	}
	o.checked, o.checkedSecret = rec, s.version
	for _, ref := range []*protocol.Ref{rec.Committed, rec.Proposed, rec.Verified} {
		if ref != nil && !s.has(ref) {
			o.w.fail(BootFromRecord, "the record names %s, which the Secret lacks", ref.ID)
		}
	}
}

func (o *oracle) onApply(p *pod, e protocol.Apply) {
	rec := p.saved
	if !e.Target.Is(rec.Proposed) && !e.Target.Is(rec.Committed) && !e.Target.Is(rec.Verified) &&
		(rec.Round == nil || !e.Target.Is(&rec.Round.Target)) {
		o.w.fail(OnlyProposed, "%s applies %s, which its record does not name", p.name, e.Target.ID)
	}
}

func (o *oracle) onStop(p *pod, e protocol.Stop) {
	if p.minio() == nil {
		return
	}
	p.history.paused = p.minio().healthy
	o.checkClientsGone(p)
	switch round := p.saved.Round; {
	case round == nil:
		o.w.fail(NoHarm, "%s stops its MinIO outside a round", p.name)
	case e.Retire && hasPool(round.Target.Pools, p.pool):
		o.w.fail(NoHarm, "%s leaves its Service in a round that keeps it", p.name)
	}
}

func (o *oracle) onVoid(p *pod) {
	o.w.log(p.name, "VOIDS the record")
	o.w.reached[RecordVoided]++
	if !o.rewound {
		o.w.fail(NoHarm, "%s voids a sound record", p.name)
	}
}

// onSelfThaw is the launcher's last resort, which an agent that could act never needs.
func (o *oracle) onSelfThaw(p *pod, m *process) {
	o.w.reached[SelfThawed]++
	if time.Duration(p.history.disturbed) < m.frozenAt-stopDeadline {
		o.w.fail(AlwaysThawed, "%s left its MinIO frozen for %s", p.name, maxHold)
	}
}

func (o *oracle) onThaw(p *pod, m *process) {
	if !o.faultless {
		return
	}
	for _, peer := range o.w.pods {
		if hasPool(m.generation.Pools, peer.pool) && (peer.minio() == nil || !peer.minio().listening) {
			o.w.fail(StartTogether, "%s thaws before %s listens", p.name, peer.name)
		}
	}
	if took := o.w.now - m.frozenAt; took >= protocol.StartWait+redial {
		o.w.fail(StartTogether, "%s was released by its own timer, after %s", p.name, took)
	}
}

func (o *oracle) onOperatorDeletes(p *pod, locked protocol.Record) {
	o.w.logf("operator", "deletes pod %s", p.name)
	o.w.reached[PodRolled]++
	// A hold goes with its record, and a late call may outlive its hold.
	if rec := o.w.api.record; rec != nil && rec.UID == locked.UID && rec.Replacing != nil && rec.Round != nil {
		o.w.fail(HoldsHold, "the operator deletes %s during a round", p.name)
	}
}
