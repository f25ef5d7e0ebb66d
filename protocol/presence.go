package protocol

import (
	"slices"
	"time"
)

// presence is the evidence that this server stopped with its peers, and that they have not served since.
// The record says that a round has ended, but not how long ago. Peers wait StartWait for a member, so
// one that knew the round to be open less than that long ago has missed no write.
type presence struct {
	// round is the last one that this agent has read as open. One from the saved record does not count.
	round  RoundID
	openAt time.Duration
}

func (n *Node) presenceIsFresh(in RoundID) bool {
	return n.presence.round == in && n.now-n.presence.openAt < StartWait
}

// sawOpen takes in a copy of unknown age. The round cannot commit before this member has stopped, and stayedOut covers its abandonment.
func (n *Node) sawOpen() {
	if n.rec.Round != nil && n.presence.round != n.rec.open() {
		n.presence = presence{round: n.rec.open(), openAt: n.now}
	}
}

// readOpen takes in an uncached read, which is no older than its beginning.
func (n *Node) readOpen(got Record) {
	if got.Round != nil && got.open() == n.rec.open() {
		n.presence = presence{round: got.open(), openAt: max(n.presence.openAt, n.store.readAt)}
	}
}

// heardOpen takes in the coordinator's poll, which covers an outage of the API server. After a gap it
// proves nothing, because it may have waited in a buffer while this agent was frozen or cut off.
func (n *Node) heardOpen() {
	if n.presenceIsFresh(n.rec.open()) {
		n.presence.openAt = n.now
	}
}

// stayedOut reports that the round was abandoned before this server had stopped. Its peers do not wait for it.
func (n *Node) stayedOut() bool {
	return slices.Contains(n.rec.Last.Missing, n.self) && (!n.server.settled || n.server.Running != "")
}

// startsWithPeers reports that no peer has taken a write since this server stopped.
func (n *Node) startsWithPeers() bool { return n.start.together && n.presenceIsFresh(n.rec.ended()) }
