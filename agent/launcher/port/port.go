// Package port keeps MinIO's port open from one process to the next, with no privilege.
//
// The launcher owns two listening sockets on the port, and a seccomp filter lets it
// put them in place of the two that MinIO binds. The kernel steers connections to
// the first, or those of clients to the second while they are held. A held connection
// is established, and waits in that socket's queue because MinIO's accept is not answered.
// No byte passes through the launcher, and MinIO sees each client's own address.
package port

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

// Port is closed until Open.
type Port struct {
	number int

	// mu also guards every Handover of this port.
	mu         sync.Mutex
	open       bool
	main, room int
	holding    bool
	heldSince  time.Time
	pipe       []int
	// serving is the last process to which the sockets went.
	serving *Handover
}

// New returns the port of that number.
func New(number int) *Port { return &Port{number: number} }

// Open listens on every address, unless it does so already.
func (p *Port) Open() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open {
		return nil
	}
	main, err := listen(p.number)
	if err != nil {
		return fmt.Errorf("listen on port %d: %w", p.number, err)
	}
	// The kernel numbers the sockets as they come to listen, and would share connections out until it is told.
	if err = attach(main, everyone); err == nil {
		p.room, err = listen(p.number)
	}
	if err != nil {
		return errors.Join(err, syscall.Close(main))
	}
	p.open, p.main = true, main
	return nil
}

func listen(port int) (int, error) {
	const kind = syscall.SOCK_STREAM | syscall.SOCK_NONBLOCK | syscall.SOCK_CLOEXEC
	var address syscall.Sockaddr = &syscall.SockaddrInet6{Port: port}
	fd, err := syscall.Socket(syscall.AF_INET6, kind, 0)
	if err == nil {
		_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0)
	} else if fd, err = syscall.Socket(syscall.AF_INET, kind, 0); err == nil {
		address = &syscall.SockaddrInet4{Port: port}
	} else {
		return 0, err
	}
	if err = errors.Join(Share(fd), syscall.Bind(fd, address)); err == nil {
		err = syscall.Listen(fd, math.MaxUint16)
	}
	if err != nil {
		return 0, errors.Join(err, syscall.Close(fd))
	}
	return fd, nil
}

// Close resets the connections that wait. Call it only while no process has the sockets.
func (p *Port) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open {
		_, _ = syscall.Close(p.room), syscall.Close(p.main)
	}
	p.open, p.holding, p.serving = false, false, nil
}

// IsOpen reports whether a connection to the port would wait rather than be refused.
func (p *Port) IsOpen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open
}

// Holds reports whether new connections of clients wait.
func (p *Port) Holds() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.holding
}

// Hold makes the new connections of all but the peers wait until Admit. A later call replaces the peers.
func (p *Port) Hold(peers []netip.Addr) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.open {
		return errors.New("the port is closed")
	}
	if !p.holding {
		p.holding, p.heldSince = true, time.Now()
	}
	return Steer(p.main, peers)
}

// Admit lets MinIO accept the connections that wait, and all that follow. If the hold has outlasted maxHold,
// it first resets those that have waited for longer than maxWait. After an error some of those may have got in too.
func (p *Port) Admit(maxHold, maxWait time.Duration) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.holding {
		return nil
	}
	if time.Since(p.heldSince) > maxHold {
		err = p.resetOverdue(maxWait)
	}
	p.holding = false
	// Should this fail, clients still get in by the second socket.
	_ = attach(p.main, everyone)
	if p.serving != nil {
		p.serving.resumeAccept()
	}
	return err
}
