package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	// One of two servers waits for no peer, and looks for drives within about 20 ms of listening.
	listenPoll  = 2 * time.Millisecond
	soReusePort = 15
	// testBindLimit is far longer than MinIO's trial of its port lasts.
	testBindLimit = 50 * time.Millisecond
)

// startFreeze freezes a starting MinIO until all its peers listen too. A server goes
// on once half the drives answer and looks for the rest only every 15 s,
// refusing writes meanwhile. Frozen, the servers' redial timers run out while
// every listener is up, so the whole mesh connects before anyone looks.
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

// everyAddress reaches the listener that peers and clients get. MinIO has
// another for 127.0.0.1, which comes a moment earlier.
func everyAddress(port int) string { return fmt.Sprint("127.0.0.2:", port) }

// listens tells the real listener from the one that MinIO opens and closes to
// try its port, which resets the connections that it never accepted. A TLS
// server answers plain text too, with an error.
func listens(ctx context.Context, port int, limit time.Duration) bool {
	address := everyAddress(port)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	if sharesPort(port) {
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
func sharesPort(port int) bool {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(fd) }()
	return errors.Join(
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, soReusePort, 1),
		syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 2}}),
	) == nil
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

func (h *startFreeze) release() {
	if h.awaitsRelease() {
		h.thawSoon()
	}
	h.released = true
}

func (h *startFreeze) thawSoon() { h.thaw = time.After(min(h.redial, time.Until(h.deadline))) }
