package protocol

import (
	"cmp"
	"slices"
	"time"
)

// quiesce is the first half of a round: no server ends until none answers clients
// any more. One that outlived half its peers would answer 404 for objects on which
// the other half disagree. A tenant that holds its clients back lets them finish,
// and any other freezes its servers. It only delays the stop.
type quiesce struct {
	// begun and own are about this member's clients, and all about everyone's.
	begun, own, all bool
	// freezes says that this member does that by a Freeze, and steps how far it is in the relay.
	freezes bool
	steps   int
}

func (n *Node) onQuiesced(e Quiesced) {
	if n.rec != nil && n.rec.Round != nil && e.Round == n.rec.open() {
		n.round.quiesce.own = true
	}
}

func (n *Node) onQuiesceNews(m Message) {
	if n.rec.Round != nil && m.AllQuiesced == n.rec.open() {
		n.round.quiesce.all = true
	}
}

func (n *Node) quiesceTogether() {
	s, d, open := &n.server, &n.round.quiesce, n.rec.Round
	switch {
	case open == nil && n.holdsClients && (s.healthy != "" || !n.listed):
		n.holdsClients = false
		n.emit(Admit{})
	case open != nil && !d.begun && s.Gated && s.healthy != "":
		d.begun, n.holdsClients = true, true
		n.emit(Quiesce{n.rec.open()})
	case open != nil && !d.begun && s.Freezes && s.Running != "" && len(n.members) > 1:
		d.begun, d.freezes = true, true
	}
	if d.freezes && s.Running != "" {
		n.freeze()
	}
	if open != nil && open.Coordinator == n.self && !d.all && n.allQuiesced() {
		d.all = true
		n.broadcast(n.members, n.message())
	}
}

// relayStep is a command, due that many times FreezeLag into the round.
type relayStep struct {
	at      int
	command Effect
}

// An overwrite that is cut off halfway through the drives can leave too few shards
// of either version, so the servers of an erasure set freeze in a relay. Every write
// asks them all for a lock, and waits a second for one that is frozen. The first
// server's freeze thus stops new writes, while the others finish theirs. The second
// then takes over, so that the first can finish those in which it was frozen.
var (
	relayFirst  = []relayStep{{0, Freeze{}}, {2, Thaw{}}, {3, Freeze{}}}
	relaySecond = []relayStep{{1, Freeze{}}}
	relayRest   = []relayStep{{3, Freeze{}}}
)

func (n *Node) freeze() {
	d, steps := &n.round.quiesce, n.relay()
	switch {
	case !n.server.settled:
	case d.steps == len(steps):
		d.own = true
	case n.due(n.round.since + time.Duration(steps[d.steps].at)*FreezeLag):
		n.command(steps[d.steps].command)
		d.steps++
	}
}

func (n *Node) relay() []relayStep {
	for _, pool := range cmp.Or(n.rec.Committed, &n.rec.Round.Target).Pools {
		switch ordinal := slices.Index(pool.Members(), n.self); {
		case ordinal < 0 || pool.Servers == 1:
		case ordinal%pool.SetSize == 0:
			return relayFirst
		case ordinal%pool.SetSize == 1:
			return relaySecond
		}
	}
	return relayRest
}

// allQuiesced is false if nobody waits for the news.
func (n *Node) allQuiesced() (awaited bool) {
	round := n.rec.open()
	for _, pod := range n.members {
		switch report := n.reportOf(pod); {
		case report.Quiesced == round:
			awaited = true
		case report.Vote != round && !slices.Contains(n.rec.Round.LeftOut, pod):
			return false
		}
	}
	return awaited
}

func (n *Node) mayStop() bool {
	d := n.round.quiesce
	return !d.begun || d.all || n.due(n.round.since+QuiesceWait)
}
