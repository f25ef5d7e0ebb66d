package launcher

import (
	"net/netip"
	"syscall"
	"testing"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/names"
)

// startGuarded returns a client that waits, although MinIO calls itself healthy.
func (p *pod) startGuarded() <-chan error {
	p.t.Helper()
	start := p.generation("a", noHandover)
	start.Freeze, start.Guard = true, true
	p.start(start)
	p.await("it is frozen", isFrozen)
	client := p.connectFrom(clientAddress)
	p.do(control.OpRelease, nil)
	return client
}

func TestAGuardOutlastsGoodHealth(t *testing.T) {
	p := newPod(t, nil)
	client := p.startGuarded()
	for range 3 {
		p.awaitAgain("healthy")
	}
	p.wantProbe("under the guard", names.ReadinessPath, false)
	select {
	case err := <-client:
		t.Fatalf("the client got past the guard: %v", err)
	default:
	}

	seq := must(p.conn.Send(control.Command{Op: control.OpPeers, Peers: []netip.Addr{netip.MustParseAddr(peerAddress)}}))
	p.await("the new peer is known", func(s control.State) bool { return s.Seq >= seq && s.Guarded })
	for range 10 {
		if err := <-p.connectFrom(peerAddress); err != nil {
			t.Fatalf("a peer that came late is held: %v", err)
		}
	}

	p.do(control.OpAdmit, nil)
	if err := <-client; err != nil || p.state.Guarded {
		t.Fatalf("after the admission: %v, %+v", err, p.state)
	}
	p.awaitProbe(names.ReadinessPath, true)
}

func TestAGuardEndsWithoutTheAgent(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.rescan = 50 * time.Millisecond })
	client := p.startGuarded()
	_ = p.conn.Close()
	if err := <-client; err != nil {
		t.Fatal(err)
	}
	p.awaitProbe(names.ReadinessPath, true)
}

func TestAServerThatWaitsForPeersKeepsItsGuard(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.rescan, c.timing.maxGuardedHold = time.Millisecond, time.Millisecond })
	p.set(waitsForPeers)
	if err := <-p.startGuarded(); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		p.awaitAgain("refused")
	}
	if p.do(control.OpInspect, nil); !p.state.Guarded {
		t.Error("the guard ran out before MinIO had found a drive")
	}
}

func TestAFrozenServerIsNotWokenToEnd(t *testing.T) {
	p := newPod(t, nil)
	pid := p.serve().PID
	p.do(control.OpFreeze, nil)
	p.do(control.OpThaw, nil)
	eventually(t, "thawed", func() bool { return p.has(syscall.SIGCONT.String()) })
	p.unset(syscall.SIGCONT.String())
	p.do(control.OpFreeze, nil)
	eventually(t, "frozen", func() bool { return frozen(pid) })
	p.do(control.OpStop, nil)
	if !reaped(pid) || p.has(syscall.SIGTERM.String()) || p.has(syscall.SIGCONT.String()) {
		t.Error("it ran again, or is still there")
	}
	p.wantProbe("in the round", names.ReadinessPath, true)
}

func TestAFreezeEndsByItself(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.maxFreeze = 50 * time.Millisecond })
	p.serve()
	p.do(control.OpFreeze, nil)
	eventually(t, "thawed", func() bool { return p.has(syscall.SIGCONT.String()) })
	if p.do(control.OpStop, nil); !p.has(syscall.SIGTERM.String()) {
		t.Error("a server that runs was not asked to end")
	}
}
