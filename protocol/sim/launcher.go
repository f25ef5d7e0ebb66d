package sim

import (
	"time"

	"lockstep.local/lockstep/protocol"
)

// The real launcher's times.
const (
	redial       = 2 * sec
	maxHold      = 8 * sec
	maxAhead     = 2 * time.Minute
	maxFreeze    = 3 * sec
	maxQuiesce   = 4 * sec
	stopDeadline = 5 * sec
)

// launcher is one run of the minio container. It carries out the commands of
// its latest connection, in order and each to its end.
type launcher struct {
	*pod
	// client is the latest connection, and greeted the last to get its first state.
	client, greeted *agent
	queue           []request
	busy            bool
	seq             int

	process, exited *process
	ahead           *ahead
	// portOpen outlasts a process that a round has stopped.
	portOpen bool
}

// ahead is a process that waits for its Start, and until then runs no generation.
type ahead struct {
	protocol.Prepare
	loaded bool
}

// request is a command or, with none, the arrival of a connection.
type request struct {
	from    *agent
	seq     int
	command protocol.Effect
}

// state is what the launcher tells its client, with the client's own health check.
type state struct {
	seq                        int
	process, exited            *process
	frozen, healthy, preparing bool
	quiesced, keptPort         bool
	binaries                   protocol.Binaries
}

// process is one run of MinIO.
type process struct {
	generation *generation
	listening  bool
	keptPort   bool
	hold       *hold
	// freezes freezes the process once it listens, until it is released.
	freezes, frozen, released bool
	frozenAt                  time.Duration
	healthy                   bool
	// halted says that it is frozen ahead of a stop.
	halted   bool
	haltedAt time.Duration
}

func (p *pod) startLauncher() {
	if p.phase != running || p.launcher != nil {
		return
	}
	p.launcher = &launcher{pod: p}
	if a := p.agent; a != nil {
		a.tell(a.connect)
	}
}

func (p *pod) killLauncher() {
	l := p.launcher
	if l == nil {
		return
	}
	l.end()
	p.launcher = nil
	if a := p.agent; a != nil {
		a.tell(func() { a.step(protocol.LauncherLost{}) })
	}
}

// tell passes news from the launcher's socket to the agent, in order.
func (a *agent) tell(do func()) {
	a.stateAt = max(a.stateAt, a.w.now+a.w.between(0, 2*ms))
	a.w.queue.push(a.stateAt, func() { a.whenAwake(do) })
}

func (l *launcher) accept(a *agent) {
	l.client = a
	l.enqueue(request{from: a})
}

func (l *launcher) enqueue(r request) {
	l.queue = append(l.queue, r)
	l.serveNext()
}

// serveNext reads a request, drops it if a newer connection has come by then,
// and otherwise carries it out to its end. Either step may be slow.
func (l *launcher) serveNext() {
	if l.busy || len(l.queue) == 0 {
		return
	}
	r, w := l.queue[0], l.w
	l.queue, l.busy = l.queue[1:], true
	carryOut := func() {
		takes := w.between(ms, 5*ms)
		if _, stop := r.command.(protocol.Stop); stop && l.process != nil && !l.process.halted && l.process.hold == nil {
			takes = w.between(50*ms, 400*ms)
		}
		l.work(max(takes, l.lateness(r)), func() {
			l.busy = false
			l.serve(r)
			l.serveNext()
		})
	}
	if r.from == l.client && !w.during(l.slowLauncher) {
		carryOut()
		return
	}
	l.work(l.lateness(r), func() {
		if r.from == l.client {
			carryOut()
			return
		}
		w.reached[CommandFenced]++
		l.busy = false
		l.serveNext()
	})
}

func (l *launcher) lateness(r request) time.Duration {
	if r.command == nil || !l.w.during(l.slowLauncher) {
		return 0
	}
	d := stopDeadline - l.w.between(0, stopDeadline)
	l.w.begin(&l.history.disturbed, d)
	return d
}

func (l *launcher) work(d time.Duration, done func()) {
	l.w.after(d, func() {
		if l.launcher == l {
			done()
		}
	})
}

func (l *launcher) serve(r request) {
	switch c := r.command.(type) {
	case protocol.Start:
		l.start(c)
	case protocol.Prepare:
		l.prepare(c)
	case protocol.Stop:
		l.portOpen = l.portOpen && !c.Retire && l.process != nil && l.process.hold != nil
		l.end()
	case protocol.Quiesce:
		l.quiesce()
	case protocol.Release:
		l.release(c)
	case protocol.Freeze:
		l.halt()
	case protocol.Thaw:
		l.resume()
	}
	l.seq, l.greeted = r.seq, r.from
	l.report()
}

func (l *launcher) report() {
	a := l.client
	if a == nil || a.dead || l.greeted != a {
		return
	}
	s := state{seq: l.seq, process: l.process, exited: l.exited, binaries: l.binaries, preparing: l.ahead != nil && !l.ahead.loaded}
	if p := l.process; p != nil {
		s.frozen, s.healthy = p.frozen && !p.released, p.healthy
		s.quiesced, s.keptPort = p.quiesced(), p.keptPort
	}
	a.tell(func() { a.onState(s) })
}

// whileRunning runs do after d, unless p has ended.
func (l *launcher) whileRunning(p *process, d time.Duration, do func()) {
	l.w.after(d, func() {
		if l.process == p {
			do()
		}
	})
}

func (l *launcher) prepare(c protocol.Prepare) {
	w, a := l.w, &ahead{Prepare: c}
	l.ahead, l.portOpen = a, !w.fallback
	then := func(d time.Duration, do func()) {
		l.work(d, func() {
			if l.ahead == a {
				do()
				l.report()
			}
		})
	}
	takes, lasts := w.between(300*ms, 1500*ms), maxAhead
	if !w.oracle.faultless && w.oneIn(8) {
		// It hangs, or dies.
		takes, lasts = w.between(0, 2*maxAhead), w.between(0, pick(w, []time.Duration{3 * sec, maxAhead}))
	}
	then(takes, func() {
		a.loaded = true
		w.logf(l.name, "has loaded %s ahead", c.ID)
	})
	then(lasts, func() { l.ahead = nil })
}

func (l *launcher) start(c protocol.Start) {
	if l.process != nil {
		return
	}
	p := &process{generation: l.w.generations[c.ID], freezes: c.Freeze, keptPort: l.portOpen}
	l.process, l.exited, l.portOpen = p, nil, !l.w.fallback
	l.w.oracle.onStart(l.pod, p.generation, c.Binary)
	loaded := l.ahead != nil && *l.ahead == ahead{protocol.Prepare{ID: c.ID, Binary: c.Binary}, true}
	l.w.oracle.onLoad(l.pod, loaded)
	takes := l.w.between(300*ms, 1500*ms)
	l.ahead = nil
	if loaded {
		takes /= 5
	}
	l.whileRunning(p, takes, l.listen)
}

func (l *launcher) listen() {
	p := l.process
	if p.generation.flaw == diesAtOnce {
		l.crash()
		return
	}
	p.listening = true
	if !p.freezes {
		l.proceed()
		return
	}
	l.w.log(l.name, "MinIO listens and is frozen")
	p.frozen, p.frozenAt = true, l.w.now
	l.whileRunning(p, maxHold, func() {
		if p.frozen && !p.released {
			l.w.oracle.onSelfThaw(l.pod, p)
		}
		l.thaw()
	})
	if p.released {
		l.whileRunning(p, redial, l.thaw)
	}
	l.report()
}

func (l *launcher) release(c protocol.Release) {
	if p := l.process; p != nil && !p.released {
		p.released = true
		if p.frozen && c.AtOnce {
			l.thaw()
		} else if p.frozen {
			l.whileRunning(p, redial, l.thaw)
		}
	}
}

func (l *launcher) halt() {
	if p := l.process; p != nil {
		p.halted, p.haltedAt = true, l.w.now
		l.whileRunning(p, maxFreeze, func() {
			if l.w.now >= p.haltedAt+maxFreeze {
				l.resume()
			}
		})
	}
}

func (l *launcher) resume() {
	if p := l.process; p != nil {
		p.halted = false
		l.w.checkHealthSoon()
	}
}

func (l *launcher) thaw() {
	if p := l.process; p.frozen {
		l.w.log(l.name, "MinIO thaws")
		l.w.oracle.onThaw(l.pod, p)
		p.frozen = false
		l.proceed()
		l.report()
	}
}

func (l *launcher) proceed() {
	if l.process.generation.flaw == diesLater {
		l.whileRunning(l.process, l.w.between(100*ms, 500*ms), l.crash)
		return
	}
	l.w.checkHealthSoon()
}

// crash is an exit that nobody asked for.
func (l *launcher) crash() {
	if l.process != nil {
		l.w.log(l.name, "MinIO exits")
		l.process.generation.exits++
		l.exited, l.portOpen = l.process, false
		l.end()
		l.report()
	}
}

func (l *launcher) end() {
	if l.process != nil {
		l.w.oracle.onEnd()
		l.process = nil
	}
}
