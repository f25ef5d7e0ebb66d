package protocol

import "time"

// store tracks the node's calls to the API server: one read and one write at
// a time, so that reads come back in the order of the store's history.
type store struct {
	wanted, reading bool
	// floor is the saved revision when the read began. The store cannot be below it.
	floor         uint64
	readAt        time.Duration
	readNotBefore time.Duration
	missing       bool

	writing bool
	// stale says that the stamp is in doubt until the next read.
	stale          bool
	failures       int
	writeNotBefore time.Duration
}

// overrideLead puts an overridden copy ahead of any revision that the store can have reached.
const overrideLead = 1 << 20

func (n *Node) fetch() {
	s := &n.store
	if s.reading {
		return
	}
	// It keeps out of the pause, like every call that each member would make.
	next := max(s.readAt+ReadInterval, n.lead.endedAt+Settle)
	switch {
	case s.wanted:
		next = 0
	case s.missing:
		next = s.readAt + AbsenceInterval
	case n.rec != nil && n.rec.Round != nil:
		// A healthy round is over before this, so its API calls do not grow with its members.
		next = max(s.readAt, n.round.since+RetryInterval) + RetryInterval
	}
	if !n.due(max(next, s.readNotBefore)) {
		return
	}
	s.wanted, s.reading, s.readAt, s.readNotBefore = false, true, n.now, n.now+ReadSpacing
	if n.rec != nil {
		s.floor = n.rec.Revision
	}
	n.emit(Fetch{})
}

func (n *Node) onFetched(e Fetched) {
	s := &n.store
	s.reading = false
	if e.Record == nil {
		if e.Missing {
			s.missing = true
		} else {
			s.wanted, s.readNotBefore = true, s.readAt+RetryInterval
		}
		return
	}
	s.missing, s.stale = false, false
	switch got := *e.Record; {
	case n.rec == nil || got.UID != n.rec.UID || got.follows(*n.rec):
		n.adopt(got)
	case got.Revision == n.rec.Revision && !got.sameContent(*n.rec) && got.asRelayed().sameContent(*n.rec):
		n.adopt(got)
	case got.Revision == n.rec.Revision && (got.Stamp == n.rec.Stamp || got.sameContent(*n.rec)):
		// Someone's label moves the stamp too.
		same := *n.rec
		same.Stamp = got.Stamp
		n.rec = &same
	case got.Revision >= n.rec.Revision || got.Revision < s.floor:
		// The store went back in time, and may have moved on since. Its history
		// and ours may never meet again, so make it start a new one (rule 4).
		s.missing = true
		if !s.writing {
			s.writing = true
			n.emit(Void{got.Stamp})
		}
	}
	n.readOpen(*e.Record)
}

// observe takes in a copy of unknown age. It can only move the saved record
// forward within one history: the first record, and any with another UID, must
// come from an uncached read (rule 1).
func (n *Node) observe(rec Record) {
	switch {
	case n.rec == nil || rec.UID != n.rec.UID:
		n.store.wanted = true
	case rec.follows(*n.rec):
		n.store.wanted = n.store.wanted || rec.Revision-n.rec.Revision >= overrideLead/2
		n.adopt(rec)
	case rec.Revision > n.rec.Revision:
		n.store.wanted = true
	}
}

func (n *Node) mayWrite() bool {
	s := &n.store
	return !s.writing && !s.stale && !s.missing && n.due(s.writeNotBefore)
}

func (n *Node) write(next Record) {
	n.store.writing = true
	n.emit(Write{next})
}

func (n *Node) onWritten(e Written) {
	s := &n.store
	s.writing = false
	if e.Record != nil {
		s.failures = 0
		n.observe(*e.Record)
		return
	}
	// The write may have landed all the same. Only a read can tell.
	s.stale, s.wanted = true, true
	s.writeNotBefore = n.now + min(time.Duration(s.failures)*ReadSpacing, RetryInterval)
	s.failures++
}

// override abandons the open round in the saved record alone. Gossip spreads
// that copy, and whoever next reads the store finds it behind and voids it.
func (n *Node) override() {
	if n.rec == nil || n.rec.Round == nil {
		return
	}
	next := n.abandoned(nil)
	next.Revision += overrideLead
	n.store.wanted = true
	n.adopt(next)
}
