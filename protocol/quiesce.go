package protocol

import (
	"cmp"
	"slices"
	"time"
)

// quiesce is the first half of a round: no server ends until none answers clients
// any more. One that outlived half its peers would answer 404 for objects on which
// the other half disagree. Each member holds new clients and lets requests finish. Unless
// all have done that within FinishWait, they freeze their servers. It only delays the stop.
type quiesce struct {
	// begun and own are about this member's clients, and all about everyone's.
	begun, own, all bool
	// holds says that this member has sent a Quiesce, and steps how far it is in the relay of freezes.
	holds bool
	steps int
}

func (n *Node) onQuiesceNews(m Message) {
	if n.rec.Round != nil && m.AllQuiesced == n.rec.open() {
		n.round.quiesce.all = true
	}
}

func (n *Node) quiesceTogether() {
	s, d, open := &n.server, &n.round.quiesce, n.rec.Round
	if open == nil {
		return
	}
	if !d.begun && s.settled && s.Running != "" && s.Freezes {
		d.begun, d.holds = true, s.Holds
		if d.holds {
			n.command(Quiesce{})
		}
	}
	if d.begun && !d.all && s.settled && s.Running != "" {
		d.own = d.own || (d.holds && s.Quiesced)
		n.freeze()
	}
	if open.Coordinator == n.self && !d.all && n.allQuiesced() {
		d.all = true
		n.broadcast(n.members, n.message())
	}
}

// relayStep is a command, due that many times FreezeLag after FinishWait.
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
	relayFirst  = []relayStep{{0, Freeze{}}, {2, Thaw{}}, {relayLength, Freeze{}}}
	relaySecond = []relayStep{{1, Freeze{}}}
	relayRest   = []relayStep{{relayLength, Freeze{}}}
)

const relayLength = 3

func (n *Node) freeze() {
	d, steps := &n.round.quiesce, n.relay()
	switch {
	case d.steps == len(steps):
		// The others may have had no clients left, and would stop on this word alone.
		d.own = d.own || n.due(n.round.since+FinishWait+relayLength*FreezeLag)
	case n.due(n.round.since + FinishWait + time.Duration(steps[d.steps].at)*FreezeLag):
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
