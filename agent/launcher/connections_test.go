package launcher

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/port"
)

const peerAddress, clientAddress = "127.0.1.1", "127.0.1.2"

// noHandover makes a start fall back.
const noHandover = "MINIO_INTERFACE=lo"

// connectFrom delivers the outcome of one attempt to connect to MinIO.
func (p *pod) connectFrom(source string) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}, Timeout: patience}
		conn, err := dialer.DialContext(p.t.Context(), "tcp", port.EveryAddress(p.config.minioPort))
		if outcome <- err; err == nil {
			_ = conn.Close()
		}
	}()
	return outcome
}

// startWithHold returns a client that waits in the connection hold of a frozen MinIO.
func (p *pod) startWithHold() <-chan error {
	p.t.Helper()
	p.set(waitsForPeers)
	start := p.generation("a", noHandover)
	start.Freeze, start.Peers = true, []netip.Addr{netip.MustParseAddr("2001:db8::7"), netip.MustParseAddr(peerAddress)}
	p.start(start)
	p.await("it is frozen", func(s control.State) bool { return s.Frozen })
	client := p.connectFrom(clientAddress)
	// By chance alone, half of these would end up in the connectionHold.
	for range 10 {
		for _, source := range []string{peerAddress, "127.0.0.6"} {
			if err := <-p.connectFrom(source); err != nil {
				p.t.Fatalf("%s is held: %v", source, err)
			}
		}
	}
	return client
}

func TestClientsWaitUntilMinIOTakesWrites(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.maxConnectionHold = never })
	client := p.startWithHold()
	p.do(control.OpRelease, nil)
	p.awaitAgain("refused")
	select {
	case err := <-client:
		t.Fatalf("the client got to a server that answers 503: %v", err)
	default:
	}
	p.unset(waitsForPeers)
	if err := <-client; err != nil {
		t.Fatal(err)
	}
}

func TestHeldConnectionsAreLetInByItself(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.maxStartFreeze, c.timing.maxConnectionHold = time.Second, time.Millisecond })
	if err := <-p.startWithHold(); err != nil {
		t.Fatal(err)
	}
}

// The next MinIO would find its port in use.
func TestHeldConnectionsAreLetInWithItsProcess(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.maxConnectionHold = never })
	p.startWithHold()
	p.do(control.OpStop, nil)
	if err := <-p.connectFrom(clientAddress); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("the port is not free: %v", err)
	}
}
