package launcher

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/port"
	"lockstep.local/lockstep/internal/names"
)

var thePeer = []netip.Addr{netip.MustParseAddr(peerAddress)}

// caller is one connection to the stand-in.
type caller struct {
	net.Conn
	replies *bufio.Reader
}

type reply struct {
	text string
	err  error
}

func (p *pod) callFrom(source string) caller {
	p.t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
	conn, err := dialer.DialContext(p.t.Context(), "tcp", port.EveryAddress(p.config.minioPort))
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return caller{conn, bufio.NewReader(conn)}
}

func (c caller) get(path string) <-chan reply {
	replied := make(chan reply, 1)
	_, _ = fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: minio\r\n\r\n", path)
	go func() {
		response, err := http.ReadResponse(c.replies, nil)
		if err != nil {
			replied <- reply{err: err}
			return
		}
		body, err := io.ReadAll(response.Body)
		replied <- reply{string(body), errors.Join(err, response.Body.Close())}
	}()
	return replied
}

func wantReply(t *testing.T, replied <-chan reply, pid int, source string) {
	t.Helper()
	if got, want := <-replied, fmt.Sprint(pid, " ", source); got.text != want {
		t.Fatalf("got %+v, want %q", got, want)
	}
}

func wantNoReplyYet(t *testing.T, replied <-chan reply) {
	t.Helper()
	select {
	case got := <-replied:
		t.Fatalf("the client did not wait, and got %+v", got)
	default:
	}
}

func (p *pod) quiesce(limit time.Duration) {
	p.t.Helper()
	p.send(control.Command{Op: control.OpQuiesce, Quiesce: &control.Quiesce{Peers: thePeer, AllPeers: true, Limit: limit}})
}

func isQuiesced(s control.State) bool { return s.Quiesced }

func holdingForEver(c *Config) { c.timing.maxConnectionHold, c.timing.redial = never, never }

func TestAClientWaitsFromTheStopUntilTheNextServerTakesWrites(t *testing.T) {
	p := newPod(t, holdingForEver)
	old := p.serve().PID
	p.quiesce(never)
	p.await("no request is left", isQuiesced)
	early := p.callFrom(clientAddress).get("/who")
	wantReply(t, p.callFrom(peerAddress).get("/who"), old, peerAddress)
	p.do(control.OpStop, nil)
	if p.has(syscall.SIGTERM.String()) {
		t.Error("it got a chance to answer that it is stopping")
	}
	late, peer := p.callFrom(clientAddress).get("/who"), p.callFrom(peerAddress).get("/who")

	p.set(waitsForPeers)
	start := p.generation("b")
	start.Freeze, start.Peers = true, thePeer
	next := p.start(start).PID
	p.await("it is frozen", isFrozen)
	if !p.state.KeptPort || !p.state.Holds || p.state.Fallback != "" {
		t.Errorf("got %+v", p.state)
	}
	p.send(control.Command{Op: control.OpRelease, AtOnce: true})
	wantReply(t, peer, next, peerAddress)
	p.awaitAgain("refused")
	wantNoReplyYet(t, early)
	wantNoReplyYet(t, late)

	p.unset(waitsForPeers)
	wantReply(t, early, next, clientAddress)
	wantReply(t, late, next, clientAddress)
}

func TestARequestThatHasWaitedTooLongNeverReachesTheNextServer(t *testing.T) {
	const slowHold, maxWait = 4 * time.Second, 2 * time.Second
	p := newPod(t, func(c *Config) {
		holdingForEver(c)
		c.timing.slowHold, c.timing.maxWait = slowHold, maxWait
	})
	p.serve()
	p.quiesce(never)
	p.await("no request is left", isQuiesced)
	p.do(control.OpStop, nil)
	gone := p.callFrom(clientAddress).Conn.(*net.TCPConn)
	if err := errors.Join(gone.SetLinger(0), gone.Close()); err != nil {
		t.Fatal(err)
	}
	overdue := []<-chan reply{p.callFrom(clientAddress).get("/who"), p.callFrom(clientAddress).get("/who")}
	// The kernel's clock is coarse, and the age of a connection is the condition here.
	isHalfOver := time.After(slowHold - maxWait)

	p.set(waitsForPeers)
	start := p.generation("b")
	start.Peers = thePeer
	next := p.start(start).PID
	p.awaitAgain("refused")
	<-isHalfOver
	// This one waits for less than a hold may last, but the server has proved slow.
	overdue = append(overdue, p.callFrom(clientAddress).get("/who"))
	<-time.After(maxWait + 50*time.Millisecond)
	recent := p.callFrom(clientAddress).get("/who")
	p.unset(waitsForPeers)
	wantReply(t, recent, next, clientAddress)
	for _, replied := range overdue {
		if got := <-replied; !errors.Is(got.err, syscall.ECONNRESET) {
			t.Errorf("got %+v, want a reset", got)
		}
	}
}

func TestARequestInFlightFinishesAndItsConnectionThenEnds(t *testing.T) {
	p := newPod(t, nil)
	pid, client, peer := p.serve().PID, p.callFrom(clientAddress), p.callFrom(peerAddress)
	wantReply(t, peer.get("/who"), pid, peerAddress)
	p.set(answersSlowly)
	p.set(hasRequests)
	inFlight := client.get("/who?download")
	p.awaitAgain("answering")
	p.quiesce(never)
	p.awaitAgain("asked")
	if p.do(control.OpInspect, nil); p.state.Quiesced {
		t.Fatal("it did not wait for the request")
	}
	p.unset(answersSlowly)
	wantReply(t, inFlight, pid, clientAddress)
	p.unset(hasRequests)
	p.await("no request is left", isQuiesced)
	if _, err := client.replies.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("the client's connection: %v", err)
	}
	wantReply(t, peer.get("/who"), pid, peerAddress)
}

func TestARequestThatBeginsWhileMinIOIsAskedIsNotCutOff(t *testing.T) {
	p := newPod(t, nil)
	pid, client := p.serve().PID, p.callFrom(clientAddress)
	for range 4 {
		wantReply(t, client.get("/who"), pid, clientAddress)
	}
	p.set(countsSlowly)
	p.quiesce(never)
	p.awaitAgain("counted")
	p.set(answersSlowly)
	p.set(hasRequests)
	inFlight := client.get("/who?download")
	p.awaitAgain("answering")
	// Only a silence this long makes the connection look idle again.
	time.Sleep(50 * time.Millisecond)
	p.unset(countsSlowly)
	p.awaitAgain("asked")
	p.unset(answersSlowly)
	wantReply(t, inFlight, pid, clientAddress)
}

func TestARequestThatTakesTooLongIsCutOffWithoutAStatus(t *testing.T) {
	for name, end := range map[string]func(*pod){
		"in a round":          func(p *pod) { p.quiesce(time.Millisecond) },
		"at the end of a pod": func(p *pod) { p.set(ignoresTerm); _ = must(p.conn.Send(control.Command{Op: control.OpRetire})) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, nil)
			pid := p.serve().PID
			p.set(answersSlowly)
			p.set(hasRequests)
			inFlight := p.callFrom(clientAddress).get("/who")
			p.awaitAgain("answering")
			end(p)
			if got := <-inFlight; !errors.Is(got.err, io.ErrUnexpectedEOF) || reaped(pid) || p.state.Quiesced {
				t.Errorf("got %+v with %+v; reaped: %t", got, p.state, reaped(pid))
			}
			_ = syscall.Kill(pid, syscall.SIGKILL)
		})
	}
}

// A proxy in the pod may bring a write at any moment, so the servers must freeze in a relay.
func TestAConnectionThatCannotBeHeldLeavesTheServerUnquiesced(t *testing.T) {
	logged := &syncBuffer{}
	p := newPod(t, func(c *Config) { c.log = logged.logger() })
	pid, proxy := p.serve().PID, p.callFrom("127.0.0.6")
	wantReply(t, proxy.get("/who"), pid, "127.0.0.6")
	p.quiesce(never)
	eventually(t, "it gives up", func() bool { return strings.Contains(logged.String(), port.ErrOthers.Error()) })
	if p.do(control.OpInspect, nil); p.state.Quiesced {
		t.Error("it counts as quiesced")
	}
	wantReply(t, proxy.get("/who"), pid, "127.0.0.6")
}

func TestHeldClientsGetInIfNoStopFollows(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.maxQuiesce = 200 * time.Millisecond })
	pid := p.serve().PID
	p.quiesce(never)
	wantReply(t, p.callFrom(clientAddress).get("/who"), pid, clientAddress)
}

func TestThePortClosesUnlessAServerIsAboutToFollow(t *testing.T) {
	for name, end := range map[string]func(*pod, int){
		"a crash":                     func(_ *pod, pid int) { _ = syscall.Kill(pid, syscall.SIGKILL) },
		"a retirement":                func(p *pod, _ int) { p.do(control.OpRetire, nil) },
		"a stop that nothing follows": func(p *pod, _ int) { p.quiesce(never); p.do(control.OpStop, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, func(c *Config) {
				if strings.Contains(name, "stop") {
					c.timing.maxGap = time.Millisecond
				}
			})
			pid := p.serve().PID
			wantReply(t, p.callFrom(clientAddress).get("/who"), pid, clientAddress)
			end(p, pid)
			eventually(t, "connections are refused", func() bool { return errors.Is(<-p.connectFrom(clientAddress), syscall.ECONNREFUSED) })
		})
	}
}

func TestAServerThatRestartsInPlaceGetsThePortAgain(t *testing.T) {
	p := newPod(t, nil)
	pid := p.serve().PID
	if got := <-p.callFrom(clientAddress).get("/restart"); got.err == nil {
		t.Fatalf("got %+v", got)
	}
	wantReply(t, p.callFrom(clientAddress).get("/who"), pid, clientAddress)
	p.quiesce(never)
	p.await("its clients can still be ended", isQuiesced)
}

func TestConnectionsInheritTheOptionsThatMinIOHasSet(t *testing.T) {
	p := newPod(t, nil)
	p.serve()
	if got := <-p.callFrom(clientAddress).get("/timeout"); got.text != fmt.Sprint(userTimeout) {
		t.Errorf("got %+v", got)
	}
}

func TestAServerThatLoadsItsBucketsServesOnTheAgentsWord(t *testing.T) {
	p := newPod(t, nil)
	p.set(loadsBuckets)
	pid := p.start(p.generation("a")).PID
	client := p.callFrom(clientAddress).get("/who")
	for range 3 {
		p.awaitAgain("loading")
	}
	wantNoReplyYet(t, client)
	p.wantProbe("before its settings are loaded", names.ReadinessPath, false)
	p.do(control.OpLoaded, nil)
	wantReply(t, client, pid, clientAddress)
	p.awaitProbe(names.ReadinessPath, true)
}

func TestAFallbackSaysWhy(t *testing.T) {
	p := newPod(t, nil)
	p.serve()
	p.quiesce(never)
	p.do(control.OpStop, nil)
	pid := p.start(p.generation("b", noHandover)).PID
	p.awaitAgain("healthy")
	if p.state.Holds || p.state.KeptPort || !strings.Contains(p.state.Fallback, "MINIO_INTERFACE") {
		t.Errorf("got %+v", p.state)
	}
	wantReply(t, p.callFrom(clientAddress).get("/who"), pid, clientAddress)
}

func TestAPodLeavesItsServiceWhileItServes(t *testing.T) {
	p := newPod(t, func(c *Config) { c.timing.maxLeave = never })
	pid := p.serve().PID
	p.do(control.OpLeave, nil)
	p.awaitAgain("healthy")
	p.wantProbe("before its round", names.ReadinessPath, false)
	wantReply(t, p.callFrom(clientAddress).get("/who"), pid, clientAddress)
	// The round is abandoned.
	p.do(control.OpRetire, nil)
	p.serve()
}

// The test's launcher never kills, so this ends only if the server can close its listeners.
func TestAServerWhoseClientsWereCutOffEndsOnSIGTERM(t *testing.T) {
	p := newPod(t, nil)
	pid := p.serve().PID
	wantReply(t, p.callFrom(clientAddress).get("/who"), pid, clientAddress)
	p.do(control.OpRetire, nil)
}
