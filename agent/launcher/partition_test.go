package launcher

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/port"
)

func (p *pod) dials(address string) string {
	p.t.Helper()
	return (<-p.callFrom(clientAddress).get("/dial?" + address)).text
}

func TestASilentPeerIsDisconnectedAndNobodyElse(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.partitionLease = never })
	pid, client, peer := p.serve().PID, p.callFrom(clientAddress), p.callFrom(peerAddress)
	wantReply(t, client.get("/who"), pid, clientAddress)
	wantReply(t, peer.get("/who"), pid, peerAddress)

	p.send(control.Command{Op: control.OpDisconnect, Peers: thePeer})
	if _, err := peer.replies.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("the peer's connection: %v", err)
	}
	wantReply(t, client.get("/who"), pid, clientAddress)
	if toPeer, toOther := p.dials(peerAddress), p.dials(clientAddress); !strings.Contains(toPeer, syscall.EHOSTUNREACH.Error()) || toOther != "<nil>" {
		t.Errorf("a dial to the peer gives %q, and one to another address %q", toPeer, toOther)
	}

	p.send(control.Command{Op: control.OpDisconnect})
	if got := p.dials(peerAddress); got != "<nil>" {
		t.Errorf("a dial to the peer that is back gives %q", got)
	}
}

func TestADialThatAwaitsItsPeerOutlivesADisconnect(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.partitionLease = never })
	p.serve()
	shared := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error { return onSocket(raw, port.Share) }}
	peer := must(shared.Listen(t.Context(), "tcp4", fmt.Sprint(peerAddress, ":", p.config.minioPort)))
	defer func() { _ = peer.Close() }()
	greet := func(size int) (net.Conn, <-chan reply) {
		replied := p.callFrom(clientAddress).get(fmt.Sprint("/greet?", size))
		conn := must(peer.Accept())
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(patience))
		must(io.ReadFull(conn, make([]byte, size)))
		return conn, replied
	}
	fresh, replied := greet(4 << 10)
	used, _ := greet(16 << 10)

	p.send(control.Command{Op: control.OpDisconnect, Peers: thePeer})
	if _, err := used.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the connection that has carried requests: %v", err)
	}
	_, _ = io.WriteString(fresh, "accepted")
	_ = fresh.Close()
	if got := <-replied; got.text != "accepted" {
		t.Errorf("the dial never learns of its peer: %+v", got)
	}
}

func TestWhatIsDoneAboutAPartitionLapsesWithoutTheAgent(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.partitionLease = 100 * time.Millisecond })
	p.serve()
	p.send(control.Command{Op: control.OpDisconnect, Peers: thePeer})
	eventually(t, "dials succeed", func() bool { return p.dials(peerAddress) == "<nil>" })
	p.do(control.OpIsolate, nil)
	eventually(t, "thawed", func() bool { return p.has(syscall.SIGCONT.String()) })
}

func TestAnIsolatedServerOutlastsAFreezeAndIsNotWokenToEnd(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.maxFreeze, c.timing.partitionLease = 0, never })
	pid := p.serve().PID
	p.do(control.OpIsolate, nil)
	eventually(t, "frozen", func() bool { return frozen(pid) })
	p.do(control.OpRetire, nil)
	if !reaped(pid) || p.has(syscall.SIGTERM.String()) || p.has(syscall.SIGCONT.String()) {
		t.Error("it ran again, or is still there")
	}
}
