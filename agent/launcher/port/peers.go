package port

import (
	"context"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

// Exchange is how the pod's connections with one address stand.
type Exchange struct {
	// Waiting says that something was sent there and is not acknowledged.
	Waiting bool
	// Quiet is the time since any of them got an acknowledgement.
	Quiet time.Duration
}

// Exchanges covers the connections that have the port at either end. Any process of the pod may call it.
func Exchanges(port int) (map[netip.Addr]Exchange, error) {
	sockets, err := listSockets()
	return exchangesOf(sockets, port), err
}

func exchangesOf(sockets []socket, port int) map[netip.Addr]Exchange {
	all := map[netip.Addr]Exchange{}
	for _, s := range sockets {
		if s.State != established || !s.hasPort(port) {
			continue
		}
		now := Exchange{Waiting: s.Unacknowledged > 0, Quiet: time.Duration(s.MillisSinceAcknowledged) * time.Millisecond}
		if others, found := all[s.remote().Addr()]; found {
			now = Exchange{Waiting: now.Waiting || others.Waiting, Quiet: min(now.Quiet, others.Quiet)}
		}
		all[s.remote().Addr()] = now
	}
	return all
}

func (s socket) hasPort(port int) bool {
	return int(s.local().Port()) == port || int(s.remote().Port()) == port
}

// A server that connects to a peer sends and gets less than this before the peer accepts it, with TLS and a long chain of certificates.
const greetingBytesOut, greetingSegmentsIn = 8 << 10, 16

// mayAwaitGreeting is true of a connection on which MinIO may wait to be accepted by a peer. It does so with no deadline and
// writes nothing meanwhile, so only the socket can end that wait. Were the socket taken away, MinIO would never dial that
// peer again. A connection that requests queue up on soon outgrows the limits.
func (s socket) mayAwaitGreeting(port int) bool {
	return int(s.remote().Port()) == port && s.DataSegmentsIn <= greetingSegmentsIn && s.BytesAcknowledged+uint64(s.Unacknowledged) <= greetingBytesOut
}

// Disconnect ends the process's connections with those peers, and fails its dials to them for that long or until
// the next call. MinIO notices when it next writes to a peer, and then fails every call that waits for that one.
// If it found any connection, it says so, and leaves the port held.
func (h *Handover) Disconnect(peers []netip.Addr, limit time.Duration) (found bool, _ error) {
	h.port.mu.Lock()
	h.unreachable, h.unreachableUntil = peers, time.Now().Add(limit)
	h.port.mu.Unlock()
	sockets, err := listSockets()
	if err != nil {
		return false, err
	}
	descriptors, err := h.descriptors()
	theirs := map[int]socket{}
	for _, s := range sockets {
		fd, owned := descriptors[s.Inode]
		if owned && s.hasPort(h.port.number) && slices.Contains(peers, s.remote().Addr()) && !s.mayAwaitGreeting(h.port.number) {
			theirs[fd] = s
		}
	}
	if err != nil || len(theirs) == 0 {
		return false, err
	}
	if !h.port.Holds() {
		err = h.port.Hold(nil)
	}
	h.disconnect(context.Background(), theirs, always)
	return true, err
}

// onConnect spares MinIO the 10 s for which it would dial, with a request waiting.
func (h *Handover) onConnect(c call) {
	if len(h.unreachable) > 0 && time.Now().Before(h.unreachableUntil) {
		address, err := addressOf(c)
		if err == nil && int(address.Port()) == h.port.number && slices.Contains(h.unreachable, address.Addr()) {
			h.notifier.fail(c.id, syscall.EHOSTUNREACH)
			return
		}
	}
	h.notifier.proceed(c.id)
}
