package protocol

import "slices"

// drain is the first half of a round in a tenant that holds its clients back.
// A request needs other servers' drives too, so none stops until all have
// finished theirs. It only delays the stop, and so bears on no invariant.
type drain struct {
	// begun and own are about this member's clients, and all about everyone's.
	begun, own, all bool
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
	}
	if open != nil && open.Coordinator == n.self && !d.all && n.allDrained() {
		d.all = true
		n.broadcast(n.members, n.message())
	}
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
