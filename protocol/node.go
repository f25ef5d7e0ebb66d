package protocol

import (
	"math"
	"slices"
	"time"
)

// Node is one agent's part of the barrier. Each Step takes in an event and then
// works out, from the state alone, all that is due. Times are readings of a
// local monotonic clock and are never compared between nodes.
type Node struct {
	self string
	now  time.Duration
	wake time.Duration
	out  []Effect
	// origin is the time of day at which now was zero. It is zero until the first Clock.
	origin time.Time

	// rec is the saved record, or nil until the first uncached read.
	rec *Record
	// members is rec.Members(), and rank is our place in it, or -1.
	members []string
	rank    int
	// listed says that the committed pool list has this pod.
	listed bool

	staged []ID
	// applying is the last Apply, and applied its ID once it has succeeded.
	applying Apply
	applied  ID

	store  store
	server server
	talk   talk
	lead   lead
	round  round
	start  start
	ahead  ahead

	presence presence
}

// NewNode returns the node of the pod named self. saved is the record on the
// pod's disk, if any. seed must be random, so that no two boots poll alike.
// The first event should be a Tick or a Clock.
func NewNode(self string, saved *Record, seed uint32) *Node {
	n := &Node{self: self, rank: -1}
	n.talk = talk{poll: uint64(seed) << 20, peers: map[string]*peer{}}
	n.store.wanted = true
	if saved != nil {
		n.use(*saved)
	}
	return n
}

// Step takes in one event and returns what must be done. now starts near zero
// and never goes back.
func (n *Node) Step(now time.Duration, event Event) []Effect {
	n.now, n.wake, n.out = now, math.MaxInt64, nil
	if n.server.healthy != "" {
		n.server.servedAt = now
	}
	n.handle(event)
	if n.rec != nil {
		n.apply()
		n.quiesceTogether()
		n.runServer()
		n.prepare()
		n.releaseTogether()
		if n.rec.Round != nil {
			n.finishRound()
		} else {
			n.markFailed()
			n.leadWork()
		}
		n.tell()
	}
	n.fetch()
	return n.out
}

// Wake is when the node wants a Tick, unless another event comes first.
func (n *Node) Wake() time.Duration { return n.wake }

func (n *Node) handle(event Event) {
	switch e := event.(type) {
	case Clock:
		n.origin = e.Now.Add(-n.now)
	case Staged:
		n.staged = e.IDs
	case Applied:
		if e.ID == n.applying.Target.ID {
			n.applied = e.ID
		}
	case Process:
		n.onProcess(e)
	case Unfit:
		n.onUnfit(e)
	case Searched:
		n.onSearched(e)
	case Exited:
		n.onExit(e)
	case LauncherLost:
		n.server.settled, n.server.connected, n.server.healthy = false, false, ""
	case Healthy:
		n.server.healthy = e.ID
	case Fetched:
		n.onFetched(e)
	case Observed:
		n.observe(e.Record)
	case Doubt:
		n.store.wanted = true
	case Written:
		n.onWritten(e)
	case Absent:
		n.onAbsent(e)
	case Received:
		n.onMessage(e.Message)
	case Override:
		n.override()
	}
}

func (n *Node) emit(e Effect) { n.out = append(n.out, e) }

// due reports whether t has come, and otherwise asks to be woken then.
func (n *Node) due(t time.Duration) bool {
	if n.now >= t {
		return true
	}
	n.wake = min(n.wake, t)
	return false
}

// adopt saves a newer record and goes by it from now on.
func (n *Node) adopt(rec Record) {
	n.emit(Save{rec})
	before := n.members
	old := n.rec
	n.use(rec)
	n.sawOpen()
	if old == nil {
		return
	}
	if rec.Proposed != nil && !rec.Proposed.Is(old.Proposed) {
		n.lead.onProposal(n.now)
	}
	if rec.Round == nil && rec.Last != nil && rec.ended() != old.ended() {
		n.onRoundEnded(before)
	}
}

func (n *Node) use(rec Record) {
	if n.rec == nil || rec.open() != n.rec.open() {
		n.round = round{since: n.now}
	}
	if n.rec == nil || rec.ended() != n.rec.ended() {
		n.lead.endedAt = n.now
	}
	if n.rec == nil || !rec.Committed.Is(n.rec.Committed) {
		n.server.exits, n.server.notBefore = 0, 0
	}
	n.rec, n.members = &rec, rec.Members()
	n.rank = slices.Index(n.members, n.self)
	n.listed = rec.Committed != nil && rec.Committed.Pools.Has(n.self)
}

func (n *Node) isStaged(ref *Ref) bool { return ref != nil && slices.Contains(n.staged, ref.ID) }

// apply goes by the record, never by what the mounted Secret holds (rule 2).
func (n *Node) apply() {
	target := n.rec.Pending()
	if target == nil {
		target = n.rec.Committed
	}
	if !n.isStaged(target) || target.ID == n.applied {
		return
	}
	// Checks that the record has overtaken might never pass, so they start again.
	work, last := Apply{Target: *target, Joining: n.rec.Committed != nil && !n.listed && target.Pools.Has(n.self), Leaving: n.drops(n.self)}, n.applying
	if target.ID != last.Target.ID || target.Binary != last.Target.Binary || work.Joining != last.Joining || work.Leaving != last.Leaving {
		n.applying, n.applied = work, ""
		n.emit(work)
	}
}
