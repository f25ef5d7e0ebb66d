package protocol

import (
	"slices"
	"time"
)

// start times MinIO's start. A server that looks for drives before all its
// peers listen refuses writes for 15 s. So each is frozen once it listens, and
// the member that ended the round releases all when the last one does.
type start struct {
	// freezing says that our process was started with Freeze and is not yet released.
	freezing bool
	frozenAt time.Duration
	// together says that our start follows a round, and waits for its coordinator.
	together bool
	// atOnce says that the release spares the wait for peers to dial again.
	atOnce bool

	// The coordinator's side: who does not listen yet, and until when we care.
	timing  bool
	waitFor []string
	until   time.Duration
	// refused says that some member's port was closed.
	refused bool
}

// onRoundEnded begins the common start. before lists the members of the round.
func (n *Node) onRoundEnded(before []string) {
	s, rec := &n.start, n.rec
	s.together = n.listed && len(n.members) > 1
	if n.stayedOut() {
		n.presence = presence{}
	}
	s.timing = rec.Last.Coordinator == n.self && rec.Committed != nil
	n.server.notBefore, s.atOnce, s.refused = 0, false, false
	if s.timing {
		absent := slices.Concat(rec.Last.LeftOut, rec.Last.Missing)
		// A pod that withheld its vote for an object has stopped, and starts with the rest.
		if n.server.settled {
			absent = without(absent, []string{n.self})
		}
		s.waitFor = without(rec.Committed.Pools.Members(), absent)
		s.until = n.now + 2*StartWait
	}
	if rec.Last.Coordinator == n.self {
		n.poll(append(without(before, n.members), n.members...), nil)
	}
}

func (n *Node) listening() bool {
	s, rec := &n.server, n.rec
	return rec.Round == nil && rec.Committed != nil && s.settled && s.Running == rec.Committed.ID && (s.Frozen || !n.start.freezing)
}

func (n *Node) onListening(m Message) {
	if n.start.timing && m.Report.Listening == n.rec.ended() {
		n.start.count(m.From, m.Report.KeptPort)
	}
}

func (s *start) count(pod string, keptPort bool) {
	s.waitFor, s.refused = without(s.waitFor, []string{pod}), s.refused || !keptPort
}

func (n *Node) releaseTogether() {
	s := &n.start
	if n.rec.Round != nil || n.rec.Last == nil {
		s.timing, s.together = false, false
	}
	if s.timing && n.listening() {
		s.count(n.self, n.server.KeptPort)
	}
	if s.timing && (len(s.waitFor) == 0 || n.due(s.until)) {
		// A member that did not vote in time comes to listen when it will.
		s.timing, s.together, s.atOnce = false, false, len(s.waitFor) == 0 && !s.refused && len(n.rec.Last.Missing) == 0
		m := n.message()
		m.Release, m.AtOnce = n.rec.ended(), s.atOnce
		n.broadcast(n.members, m)
	}
	if !n.server.settled {
		return
	}
	if n.server.Frozen && (!s.together || n.due(s.frozenAt+StartWait)) {
		s.freezing, s.together, n.server.Frozen = false, false, false
		n.command(Release{AtOnce: s.atOnce})
		s.atOnce = false
	}
	if n.server.healthy != "" {
		s.freezing, s.together, s.atOnce = false, false, false
	}
}
