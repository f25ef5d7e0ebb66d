package launcher

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"lockstep.local/lockstep/agent/launcher/port"
)

const (
	// One of two servers waits for no peer, and looks for drives within about 20 ms of listening.
	listenPoll = 2 * time.Millisecond
	// testBindLimit is far longer than MinIO's trial of its port lasts.
	testBindLimit = 50 * time.Millisecond
)

// startFreeze freezes a starting MinIO until all its peers listen too. A server goes
// on once half the drives answer and looks for the rest only every 15 s,
// refusing writes meanwhile. If every port was kept open, all first dials wait in
// its queue. Otherwise some were refused, and the freeze lasts until their redial timers
// have run out. Either way the whole mesh connects before anyone looks.
//
// The zero value freezes nothing, and its channels never fire.
type startFreeze struct {
	// wanted lasts from the start to the freeze.
	wanted bool
	thaw   <-chan time.Time
	// deadline is zero unless the process is frozen.
	deadline time.Time
	released bool
	redial   time.Duration
}

func (p *process) whenListening() <-chan struct{} {
	if p.handover != nil {
		return p.handover.Listening()
	}
	listening := make(chan struct{})
	go func() {
		for sleep(p.wanted, listenPoll) {
			if listens(p.wanted, p.api.Port, testBindLimit) {
				close(listening)
				return
			}
		}
	}()
	return listening
}

// listens tells the real listener from the one that MinIO opens and closes to
// try its port, which resets the connections that it never accepted. A TLS
// server answers plain text too, with an error.
func listens(ctx context.Context, number int, limit time.Duration) bool {
	address := port.EveryAddress(number)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	if sharesPort(number) {
		// Either that is the real listener, or the trial has just ended.
		again, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return err == nil && again.Close() == nil
	}
	_ = conn.SetDeadline(time.Now().Add(limit))
	if _, err = io.WriteString(conn, "GET /minio/health/live HTTP/1.0\r\n\r\n"); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

// sharesPort is false while the port has a listener without SO_REUSEPORT, as
// MinIO's trial is. It is quicker than waiting for a busy server's answer. Call
// it only once the trial has begun, which its own bind could make fail.
func sharesPort(number int) bool {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(fd) }()
	return errors.Join(port.Share(fd), syscall.Bind(fd, &syscall.SockaddrInet4{Port: number, Addr: [4]byte{127, 0, 0, 2}})) == nil
}

func (h *startFreeze) awaitsRelease() bool { return !h.deadline.IsZero() && !h.released }

func (h *startFreeze) freeze(p *process, t timing) {
	p.signal(syscall.SIGSTOP)
	h.wanted, h.deadline = false, time.Now().Add(t.maxStartFreeze)
	h.thaw = time.After(t.maxStartFreeze)
	if h.released {
		h.thawSoon()
	}
}

func (h *startFreeze) release(atOnce bool) {
	if atOnce {
		h.redial = 0
	}
	if h.awaitsRelease() {
		h.thawSoon()
	}
	h.released = true
}

func (h *startFreeze) thawSoon() { h.thaw = time.After(min(h.redial, time.Until(h.deadline))) }
