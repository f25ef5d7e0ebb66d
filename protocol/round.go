package protocol

import (
	"slices"
	"time"
)

// round is what the node knows of the open round. It is cleared with each.
type round struct {
	since   time.Duration
	quiesce quiesce
	proof   proof

	// The coordinator's side.
	announced bool
	votes     map[string]bool
	checking  bool
	checkAt   time.Duration

	// missing is the coordinator's last account of who has not voted, heard at missingAt.
	missing   []string
	missingAt time.Duration
	heard     bool
}

// stopped is rule 1: the saved record shows the round, so nothing starts here,
// and the launcher has confirmed that nothing runs.
func (n *Node) stopped() bool {
	s := &n.server
	return n.rec.Round != nil && s.settled && s.Running == "" && n.isStaged(&n.rec.Round.Target)
}

func (n *Node) mayVote() bool { return n.stopped() && (n.round.proof.empty || !n.drops(n.self)) }

func (r *round) count(pod string) {
	if r.votes == nil {
		r.votes = map[string]bool{}
	}
	r.votes[pod] = true
}

func (n *Node) onVote(m Message) {
	if n.rec.Round == nil {
		return
	}
	voted := m.Report.Vote == n.rec.open()
	if voted && (m.Report.Proves || !n.drops(m.From)) {
		n.round.count(m.From)
	}
	if m.From == n.rec.Round.Coordinator && m.Poll != 0 && m.Record.open() == n.rec.open() {
		n.round.missing, n.round.missingAt, n.round.heard = m.Missing, n.now, true
		n.heardOpen()
	}
}

// onAbsentInRound counts an absence as a vote. It was read after the round
// opened, so a pod that comes later finds the round in its first read (rule 3).
func (n *Node) onAbsentInRound(e Absent) {
	if n.rec == nil || e.Round != n.rec.open() {
		return
	}
	n.round.checking = false
	for _, pod := range e.Pods {
		n.round.count(pod)
	}
}

func (n *Node) finishRound() {
	n.lead.working, n.lead.leading, n.lead.problem = false, false, ""
	n.search()
	switch {
	case n.round.proof.failed:
		// The round cannot commit, so its timer would only keep the tenant down.
		if n.mayWrite() {
			n.write(n.abandoned([]string{n.self}))
		}
	case n.rec.Round.Coordinator == n.self:
		n.coordinate()
	case n.rank >= 0 && n.due(n.round.since+RoundTimeout+RetryInterval+time.Duration(n.rank)*Stagger) && n.mayWrite():
		missing := []string{n.rec.Round.Coordinator}
		if n.round.heard && n.now-n.round.missingAt < Silence {
			missing = n.round.missing
		}
		n.write(n.abandoned(missing))
	}
}

func (n *Node) coordinate() {
	r, open := &n.round, n.rec.Round
	if n.mayVote() {
		r.count(n.self)
	}
	missing := slices.DeleteFunc(slices.Clone(n.members), func(pod string) bool { return r.votes[pod] })
	if !r.announced || n.due(n.talk.polledAt+RoundPollInterval) {
		r.announced = true
		n.poll(n.members, missing)
	}
	n.due(n.talk.polledAt + RoundPollInterval)

	unconfirmed := slices.DeleteFunc(slices.Clone(open.LeftOut), func(pod string) bool { return r.votes[pod] })
	if len(unconfirmed) > 0 && !r.checking && n.due(r.checkAt) {
		r.checking, r.checkAt = true, n.now+RetryInterval
		n.emit(CheckAbsent{Round: n.rec.open(), Pods: unconfirmed})
	}
	switch {
	case !n.mayWrite():
	case len(missing) == 0:
		n.write(n.committed())
	case n.due(r.since + RoundTimeout):
		n.write(n.abandoned(missing))
	}
}

func (n *Node) committed() Record {
	target, outcome := n.rec.Round.Target, Committed
	if n.rec.HasFailed(n.rec.Committed) && target.Is(n.rec.Verified) {
		outcome = Reverted
	}
	next := n.end(outcome)
	next.Committed, next.Former = &target, nil
	return next
}

func (n *Node) abandoned(missing []string) Record {
	backoff := MinBackoff
	if last := n.rec.Last; last != nil && last.Outcome == Abandoned {
		backoff = min(max(4*last.backoff(), MinBackoff), MaxBackoff)
	}
	next := n.end(Abandoned)
	next.Last.Missing, next.Last.BackoffSeconds = missing, int(backoff/time.Second)
	return next
}

func (n *Node) end(outcome Outcome) Record {
	open, next := n.rec.Round, n.rec.Next()
	next.Round = nil
	next.Last = &Result{Number: open.Number, Outcome: outcome, Target: open.Target.Number, Coordinator: n.self, LeftOut: open.LeftOut}
	return next
}
