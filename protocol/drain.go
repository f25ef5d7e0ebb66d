package protocol

import (
	"cmp"
	"slices"
)

// drain is the first half of a round: no server ends until none answers clients
// any more. One that outlived half its peers would answer 404 for objects on which
// the other half disagree. A tenant that holds its clients back lets them finish,
// and any other freezes its servers. It only delays the stop.
type drain struct {
	// begun and own are about this member's clients, and all about everyone's.
	begun, own, all bool
	// freezes says that this member does that by a Freeze, and frozen that it has given it.
	freezes, frozen bool
}

func (n *Node) onDrained(e Drained) {
	if n.rec != nil && n.rec.Round != nil && e.Round == n.rec.open() {
		n.round.drain.own = true
	}
}

func (n *Node) onDrainNews(m Message) {
	if n.rec.Round != nil && m.AllDrained == n.rec.open() {
		n.round.drain.all = true
	}
}

func (n *Node) drainTogether() {
	s, d, open := &n.server, &n.round.drain, n.rec.Round
	switch {
	case open == nil && n.holdsClients && (s.healthy != "" || !n.listed):
		n.holdsClients = false
		n.emit(Admit{})
	case open != nil && !d.begun && s.Gated && s.healthy != "":
		d.begun, n.holdsClients = true, true
		n.emit(Drain{n.rec.open()})
	case open != nil && !d.begun && s.Freezes && s.Running != "" && len(n.members) > 1:
		d.begun, d.freezes = true, true
	}
	if d.freezes {
		n.freeze()
	}
	if open != nil && open.Coordinator == n.self && !d.all && n.allDrained() {
		d.all = true
		n.broadcast(n.members, n.message())
	}
}

// freeze lets one server of each erasure set go first. Every write asks it for a
// lock, so none begins after that, and those under way still reach the other drives.
// Cut off halfway, an overwrite could leave too few shards of either version.
func (n *Node) freeze() {
	d, settled := &n.round.drain, n.server.settled
	switch {
	case d.frozen:
		d.own = d.own || settled
	case settled && (n.firstOfASet() || n.due(n.round.since+FreezeLag)):
		d.frozen = true
		n.command(Freeze{})
	}
}

func (n *Node) firstOfASet() bool {
	for _, pool := range cmp.Or(n.rec.Committed, &n.rec.Round.Target).Pools {
		for ordinal := 0; ordinal < pool.Servers; ordinal += pool.SetSize {
			if pool.Pod(ordinal) == n.self {
				return true
			}
		}
	}
	return false
}

// allDrained is false if nobody waits for the news.
func (n *Node) allDrained() (awaited bool) {
	round := n.rec.open()
	for _, pod := range n.members {
		switch report := n.reportOf(pod); {
		case report.Drained == round:
			awaited = true
		case report.Vote != round && !slices.Contains(n.rec.Round.LeftOut, pod):
			return false
		}
	}
	return awaited
}

func (n *Node) mayStop() bool {
	d := n.round.drain
	return !d.begun || d.all || n.due(n.round.since+DrainWait)
}
