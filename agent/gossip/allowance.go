package gossip

import (
	"errors"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"time"
)

// smallStream holds a message of the barrier, or the list of the largest tenant's
// nodes. Only one stream at a time reads more, as memberlist's buffers take several times what it has read.
const smallStream = 1 << 20

// limits are in bytes, for one stream and for all that are open.
type limits struct{ each, total int }

var (
	otherLimits = limits{each: smallStream, total: 16 << 20}
	// An answer in a catch-up grows with the objects' versions. memberlist itself stops at 20 MiB.
	memberLimits = limits{each: 21 << 20, total: 40 << 20}
)

// streamOverhead counts for a stream's goroutine and buffers. It allows 512 streams of others, and 1,280 of members.
const streamOverhead = 32 << 10

var errDropped = errors.New("the stream was closed to stay within the limits")

// allowance keeps the streams of one kind of sender within limits. To make room
// it closes the oldest stream of the address that holds the most, so a sender
// that floods or dawdles loses its own streams and makes nobody wait.
type allowance struct {
	limits
	dropped func(bytes int)
	// large holds a token while a stream that is not small is open.
	large chan struct{}

	mu sync.Mutex
	// open has the oldest first. held is the sum of their costs, and heldBy that of each address.
	open   []*stream
	held   int
	heldBy map[netip.Addr]int
}

func newAllowance(l limits, dropped func(bytes int)) *allowance {
	return &allowance{limits: l, dropped: dropped, large: make(chan struct{}, 1), heldBy: map[netip.Addr]int{}}
}

// stream counts what it has read as held until it is closed, since memberlist keeps all of it.
type stream struct {
	net.Conn
	allowance *allowance
	from      netip.Addr
	closed    chan struct{}

	// The allowance's lock guards these.
	received, cost int
	ended          bool
	// large is set while the stream has the turn. Only the goroutine that reads and closes it looks at this.
	large bool
}

func (a *allowance) track(conn net.Conn, overhead int) net.Conn {
	s := &stream{Conn: conn, allowance: a, from: remoteAddress(conn), closed: make(chan struct{})}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = append(a.open, s)
	a.charge(s, overhead)
	return s
}

func (a *allowance) charge(s *stream, bytes int) {
	s.cost += bytes
	a.held += bytes
	a.heldBy[s.from] += bytes
	if s.received > a.each {
		a.drop(s)
	}
	for a.held > a.total {
		// Of equals, MaxFunc returns the first.
		a.drop(slices.MaxFunc(a.open, func(x, y *stream) int { return a.heldBy[x.from] - a.heldBy[y.from] }))
	}
}

func (a *allowance) drop(s *stream) {
	a.release(s)
	_ = s.Conn.Close()
	a.dropped(s.received)
}

func (a *allowance) release(s *stream) {
	if s.ended {
		return
	}
	s.ended = true
	close(s.closed)
	a.open = slices.DeleteFunc(a.open, func(other *stream) bool { return other == s })
	a.held -= s.cost
	a.heldBy[s.from] -= s.cost
	if a.heldBy[s.from] == 0 {
		delete(a.heldBy, s.from)
	}
}

func (s *stream) Read(into []byte) (int, error) {
	n, err := s.Conn.Read(into)
	received, ended := s.count(n)
	if !ended && received > smallStream && !s.large {
		// No stream that has the turn lasts longer than this.
		select {
		case s.allowance.large <- struct{}{}:
			s.large = true
		case <-s.closed:
		case <-time.After(tcpTimeout):
		}
		ended = !s.large
	}
	if ended {
		return 0, errDropped
	}
	return n, err
}

func (s *stream) count(bytes int) (received int, ended bool) {
	s.allowance.mu.Lock()
	defer s.allowance.mu.Unlock()
	if !s.ended {
		s.received += bytes
		s.allowance.charge(s, bytes)
	}
	return s.received, s.ended
}

func (s *stream) Close() error {
	s.allowance.mu.Lock()
	s.allowance.release(s)
	s.allowance.mu.Unlock()
	if s.large {
		// The next would otherwise fill its buffers faster than the collector frees these.
		runtime.GC()
		s.large = false
		<-s.allowance.large
	}
	return s.Conn.Close()
}
