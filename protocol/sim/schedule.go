package sim

import (
	"time"

	"lockstep.local/lockstep/protocol"
)

const maxMembers = 64

// Result is how one schedule went.
type Result struct {
	// Violation is nil if every invariant held.
	Violation *Violation
	Reached   Counts
	Steps     int
	// Trace is empty unless the schedule was replayed.
	Trace []string
}

// Run plays the schedule of a seed.
func Run(seed uint64) Result { return play(seed, nil) }

// Replay is Run with a trace.
func Replay(seed uint64, detail Detail) Result { return play(seed, &trace{detail: detail}) }

func play(seed uint64, t *trace) Result {
	w := newWorld(seed, t)
	w.fallback, w.slowClients = w.oneIn(4), w.oneIn(3)
	w.createTenant()
	switch w.rand.IntN(20) {
	case 0, 1:
		w.playFaultless()
	case 2:
		w.playHarmless()
	case 3, 4, 5:
		w.playAbsence()
	case 6:
		w.playRollback()
	case 7:
		w.playLateUploads()
	default:
		w.playChaos()
	}
	w.checkIdle()
	return Result{w.violation, w.reached, w.steps, t.flush()}
}

// createTenant draws mostly small tenants: they are quick, and a fault more often hits the pod that matters.
func (w *world) createTenant() {
	members := pick(w, []int{1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5})
	switch n := w.rand.IntN(1000); {
	case n < 2:
		members = maxMembers
	case n < 7:
		members = 17 + w.rand.IntN(maxMembers-17)
	case n < 50:
		members = 6 + w.rand.IntN(11)
	}
	if members > 1 && w.oneIn(4) {
		first := 1 + w.rand.IntN(members-1)
		w.addRandomPool(first)
		members -= first
	}
	w.addRandomPool(members)
}

func (w *world) addRandomPool(servers int) {
	w.addPool(servers, pick(w, []int{1, 2, 4, 4}))
}

// changePools adds or removes a pool, and reports false if the tenant has no room for either.
func (w *world) changePools() bool {
	pools, more := w.spec.pools, 1+w.rand.IntN(3)
	room := len(w.pods)+more <= maxMembers && servers(pools)+more <= maxMembers && w.spec.poolsMade < 6
	switch {
	case len(pools) > 1 && (!room || !w.oneIn(3)):
		name := pick(w, pools).Name
		w.logf("user", "removes pool %s", name)
		w.removePool(name)
	case room:
		w.logf("user", "adds a pool of %d", more)
		w.addRandomPool(more)
	default:
		return false
	}
	return true
}

func (w *world) userEdits(f flaw) {
	w.log("user", [...]string{sound: "edits", diesAtOnce: "makes a fatal edit", diesLater: "makes a slowly fatal edit"}[f])
	w.edit(f)
}

func (w *world) userEditsImage(f flaw) {
	w.editImage(f)
	w.logf("user", "asks for %s (fatal: %t)", w.spec.image, f != sound)
}

// burst returns when its last edit is made.
func (w *world) burst() (last time.Duration) {
	for range 2 + w.rand.IntN(9) {
		last += w.between(0, 1500*ms)
		w.after(last, func() { w.userEdits(sound) })
	}
	return last
}

// playFaultless checks Once.
func (w *world) playFaultless() {
	w.oracle.faultless = true
	w.settle(w.tend)
	w.checkStarts(Once, nil, 1, 1)
	for range 1 + w.rand.IntN(3) {
		w.run(w.between(0, 10*sec))
		before, most := w.starts(), 1
		switch kind := w.rand.IntN(3); {
		case kind == 0:
			most = 2
			w.run(w.burst())
		case kind == 1 && w.changePools():
		case w.oneIn(3):
			w.userEditsImage(sound)
		default:
			w.userEdits(sound)
		}
		w.settle(w.tend)
		w.checkStarts(Once, before, 1, most)
	}
}

// playHarmless checks No harm from us, from the outside.
func (w *world) playHarmless() {
	w.settle(w.tend)
	before := w.starts()
	w.storm(harmlessFaults(), 3+w.rand.IntN(10), 30*sec)
	w.calmDown()
	w.checkStarts(NoHarm, before, 0, 0)
}

// playAbsence keeps pods away for about the grace period, which chaos seldom
// does, and may bring one back unnoticed just as it is left out.
func (w *world) playAbsence() {
	w.settle(w.tend)
	lose, _ := faultNamed("lose-node")
	for range pick(w, []int{1, 1, 1, 2, 3}) {
		p, away := pick(w, w.pods), protocol.Grace+w.between(0, 15*sec)
		w.inject(lose, p, away)
		if w.oneIn(2) {
			w.partition(p, away+10*sec, away+10*sec)
			w.begin(&p.noWatch, away+10*sec)
			// The last to apply sets off the round, between two looks at the absent pod.
			w.begin(&pick(w, w.pods).lateSecret, away+w.between(sec, 5*sec))
		}
	}
	switch n := w.rand.IntN(6); {
	case n == 0 && w.changePools():
	case n == 1:
		w.userEditsImage(sound)
	default:
		w.userEdits(pick(w, []flaw{sound, sound, sound, diesAtOnce}))
	}
	w.run(protocol.Grace)
	w.storm(w.someFaults(), w.rand.IntN(4), 15*sec)
	w.calmDown()
}

// playRollback takes the store back in time under an idle tenant, and lets the
// operator write on from there. No pod is replaced meanwhile: a new one has
// nothing to compare the store with, which is a known limit.
func (w *world) playRollback() {
	w.settle(w.tend)
	w.userEdits(sound)
	w.settle(w.tend)
	if w.oneIn(2) {
		blind := w.between(0, 15*sec)
		for _, p := range w.pods {
			w.begin(&p.noAPI, blind)
		}
	}
	w.rollBack(pick(w, w.api.versions))
	w.calmAt = max(w.calmAt, w.now+w.burst())
	w.storm(harmlessFaults(), w.rand.IntN(6), 15*sec)
	w.calmDown()
}

// playLateUploads removes a pool on which uploads still land, mostly just as a round opens.
func (w *world) playLateUploads() {
	if len(w.spec.pools) == 1 {
		w.changePools()
	}
	w.settle(w.tend)
	if len(w.spec.pools) > 1 {
		pool := pick(w, w.spec.pools)
		w.logf("user", "removes pool %s", pool.Name)
		w.removePool(pool.Name)
		for range 1 + w.rand.IntN(3) {
			w.uploadLate(w.byName[pool.Pod(w.rand.IntN(pool.Servers))])
		}
	}
	lose, _ := faultNamed("delete-record")
	if w.oneIn(4) {
		w.inject(lose, w.pods[0], 0)
	}
	w.storm(w.someFaults(), w.rand.IntN(5), 15*sec)
	w.calmDown()
}

func (w *world) playChaos() {
	w.spec.manual = w.oneIn(8)
	if !w.oneIn(6) {
		w.settle(w.tend)
	}
	length := w.between(3*sec, 25*sec)
	for range 1 + w.rand.IntN(4) {
		w.after(w.between(0, length), w.userActs)
	}
	w.storm(w.someFaults(), 2+w.rand.IntN(14), length)
	w.calmDown()
}

func (w *world) userActs() {
	switch n := w.rand.IntN(12); {
	case n < 2:
		w.userEdits(pick(w, []flaw{diesAtOnce, diesLater}))
	case n < 4 && w.changePools():
	case n == 4:
		w.calmAt = max(w.calmAt, w.now+w.burst())
	case n >= 10:
		w.userEditsImage(pick(w, []flaw{sound, sound, sound, diesAtOnce}))
	case n == 5:
		w.log("user", "undoes the last edit")
		w.undo()
	default:
		w.userEdits(sound)
	}
	if w.spec.manual && !w.oneIn(3) {
		w.after(w.between(0, 3*sec), w.approve)
	}
}

// someFaults draws a few kinds for one schedule. Kinds that meet again and
// again find more than all kinds once.
func (w *world) someFaults() []fault {
	kinds := make([]fault, 1+w.rand.IntN(7))
	for i := range kinds {
		kinds[i] = pick(w, faults)
	}
	return kinds
}

// storm injects about count faults. Most follow a write of the record closely,
// since a round's steps take only milliseconds of a schedule. In some storms
// every round also gets the votes of earlier ones.
func (w *world) storm(kinds []fault, count int, length time.Duration) {
	var victim *pod
	strike := func() {
		if len(w.pods) == 0 {
			return
		}
		if rec := w.api.record; rec != nil && rec.Round != nil && w.oneIn(3) {
			victim = w.byName[rec.Round.Coordinator]
		} else if victim == nil || w.oneIn(2) {
			victim = pick(w, w.pods)
		}
		w.inject(pick(w, kinds), victim, w.between(10*ms, pick(w, []time.Duration{200 * ms, 3 * sec, 15 * sec, 30 * sec})))
	}
	aimed := (2*count + 1) / 3
	for range count - aimed {
		w.after(w.between(0, length), strike)
	}
	echoes := w.oneIn(2)
	w.onWrite = func(opensOrEnds bool) {
		if round := w.api.record.Round; echoes && round != nil {
			w.log("FAULT", "old votes reach the coordinator")
			w.net.replay(w.byName[round.Coordinator], w.net.votes)
		}
		for aimed > 0 && (w.oneIn(8) || (opensOrEnds && !w.oneIn(3))) {
			aimed--
			w.after(w.between(0, pick(w, []time.Duration{0, 20 * ms, 500 * ms})), strike)
		}
	}
	w.run(length)
	w.onWrite = nil
	w.run(500 * ms)
}

func (w *world) inject(f fault, p *pod, d time.Duration) {
	if w.trace != nil {
		w.logf("FAULT", "%s %s %s", f.name, p.name, d.Round(ms))
	}
	f.inject(w, p, d)
}

// calmDown lets the faults end and demands convergence. If the last edit has
// failed, the user then fixes it, and the tenant must converge again.
func (w *world) calmDown() {
	for w.now < w.calmAt && w.violation == nil {
		w.run(w.calmAt - w.now)
	}
	w.operator.crashIn = 0
	for _, p := range w.pods {
		if p.agent != nil {
			p.agent.crashIn = 0
		}
	}
	w.log("FAULT", "no more faults")
	w.settle(w.tend)
	if w.violation == nil && failed(*w.api.record, w.api.record.Proposed) {
		if w.stalled() {
			w.reached[StalledOnFailure]++
		}
		w.userEdits(sound)
		w.settle(w.tend)
	}
}
