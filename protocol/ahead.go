package protocol

import "time"

// ahead is the last Prepare or Leave. Loading takes MinIO longer than all else before it
// listens, so the next process does that while this one serves.
type ahead struct {
	id ID
	// after is the round before it. Any start uses up the prepared process.
	after RoundID
	since time.Duration
}

func (n *Node) prepare() {
	s, rec, target := &n.server, n.rec, n.rec.Pending()
	if target == nil || rec.Suspended() {
		// A pause may last for days, and the launcher does not keep a process that long.
		n.ahead = ahead{}
		return
	}
	if n.preparing() {
		n.due(n.ahead.since + PrepareWait)
	}
	// Where nothing serves, there is no pause to shorten.
	serves := s.healthy != "" || (rec.Committed != nil && !n.listed)
	tried := n.ahead.id == target.ID && n.ahead.after == rec.ended()
	if tried || !serves || rec.Round != nil || !s.settled || n.applied != target.ID {
		return
	}
	if !target.Pools.Has(n.self) {
		if s.Holds {
			n.ahead, s.Preparing = ahead{target.ID, rec.ended(), n.now}, true
			n.command(Leave{target.ID})
			n.due(n.now + PrepareWait)
		}
		return
	}
	// The Secret may have dropped a proposal that this pod's record still names.
	if binary, found := s.Binaries.For(*target); found && n.isStaged(target) {
		n.ahead, s.Preparing = ahead{target.ID, rec.ended(), n.now}, true
		n.command(Prepare{ID: target.ID, Binary: binary})
		n.due(n.now + PrepareWait)
	}
}

func (n *Node) preparing() bool {
	return n.server.Preparing && n.ahead.id != "" && n.ahead.id == n.applied && n.now < n.ahead.since+PrepareWait
}
