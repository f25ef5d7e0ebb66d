package protocol

import "time"

// server is what the node knows of its own MinIO.
type server struct {
	Process
	// connected says that the launcher is there, and settled that Process
	// reflects every command given to it.
	connected, settled bool
	healthy            ID
	// servedAt is the last moment at which it was healthy.
	startedAt, servedAt time.Duration
	retired             bool

	// exits counts the committed generation's exits in a row.
	exits     int
	lastError string
	notBefore time.Duration
}

func (n *Node) onProcess(p Process) {
	s := &n.server
	if p.Running != s.healthy {
		s.healthy = ""
	}
	if p.Frozen && !s.Frozen {
		n.start.frozenAt = n.now
	}
	s.Process, s.connected, s.settled = p, true, true
}

func (n *Node) onExit(e Exited) {
	s := &n.server
	s.healthy = ""
	if n.rec == nil || n.rec.Committed == nil || n.rec.Committed.ID != e.ID {
		return
	}
	if n.now-e.Ago-s.startedAt >= StableRun {
		s.exits = 0
	}
	s.notBefore = n.now + min(MinRestartDelay<<min(s.exits, 16), MaxRestartDelay)
	s.exits++
	s.lastError = e.Error
	n.start.together, n.start.atOnce = false, false
}

// onUnfit counts as enough exits to fail a generation that was never verified.
func (n *Node) onUnfit(e Unfit) {
	if n.rec != nil && n.rec.Committed != nil && n.rec.Committed.ID == e.ID {
		n.server.exits, n.server.lastError = FatalExits, e.Error
	}
}

func (n *Node) command(e Effect) {
	n.server.settled = false
	n.emit(e)
}

// runServer makes the process follow the saved record (rule 1).
func (n *Node) runServer() {
	s, rec := &n.server, n.rec
	switch {
	case !s.settled:
	case rec.Round != nil:
		if s.Running != "" && n.mayStop() {
			n.stop(!rec.Round.Target.Pools.Has(n.self))
		}
	case rec.Committed == nil:
		// A record that commits nothing stops nothing (rule 4).
	case s.Running != "":
		if s.Running != rec.Committed.ID || !n.listed {
			n.stop(true)
		}
	case !n.canRun():
		if !s.retired {
			n.stop(true)
		}
	case n.awaitsRejoin():
	case n.due(s.notBefore):
		// A generation on trial that has exited is not held again: it should fail fast.
		onTrial := s.exits > 0 && !rec.Committed.Is(rec.Verified)
		n.start.freezing = len(n.members) > 1 && !onTrial
		s.startedAt, s.retired, s.healthy, s.Frozen = n.now, false, "", false
		binary, _ := s.Binaries.For(*rec.Committed)
		n.command(Start{ID: rec.Committed.ID, Binary: binary, Freeze: n.start.freezing})
	}
}

func (n *Node) stop(retire bool) {
	n.server.healthy, n.server.retired, n.start.freezing = "", retire, false
	n.command(Stop{Retire: retire})
}

// canRun reports whether the pod has all of the committed generation, its binary included.
func (n *Node) canRun() bool {
	if !n.listed || n.rec.Stopped || !n.isStaged(n.rec.Committed) || n.awaitsData() {
		return false
	}
	_, found := n.server.Binaries.For(*n.rec.Committed)
	return found
}

// awaitsData keeps MinIO from formatting a pool that has served, as it would if all its drives were blank.
func (n *Node) awaitsData() bool {
	return n.listed && n.server.Blank && n.rec.Verified != nil && n.rec.Verified.Pools.Has(n.self)
}

// awaitsRejoin keeps a server that starts alone from showing its peers the copies that they have overwritten.
func (n *Node) awaitsRejoin() bool { return n.server.Behind && !n.startsWithPeers() }

// idle reports that a round would cost this member's clients nothing.
func (n *Node) idle() bool {
	s := &n.server
	switch {
	case s.healthy != "":
		return false
	case n.rec.HasFailed(n.rec.Committed):
		return true
	case s.Running != "":
		return n.now-max(s.startedAt, s.servedAt) >= Stuck
	}
	return !n.canRun()
}

// markFailed records that a generation which was never verified keeps exiting.
// Record.Pending then decides whether there is one to go back to (rule 5).
func (n *Node) markFailed() {
	rec := n.rec
	if n.server.exits < FatalExits || n.server.healthy != "" || rec.Committed == nil ||
		rec.Committed.Is(rec.Verified) || rec.HasFailed(rec.Committed) || !n.mayWrite() {
		return
	}
	next := rec.Next()
	next.Failed = &Failure{ID: rec.Committed.ID, Number: rec.Committed.Number, Pod: n.self, Error: n.server.lastError}
	n.write(next)
}
