package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/agent/launcher/port"
	"lockstep.local/lockstep/internal/names"
)

const (
	patience = 30 * time.Second
	never    = time.Hour
)

// TestMain lets the test binary play MinIO, the agent and a probe's command.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "--version":
	case "server":
		standIn()
	case "exists":
		if _, err := os.Stat(os.Args[2]); err != nil {
			syscall.Exit(1)
		}
	default:
		m.Run()
		return
	}
	// Unlike a return, this skips the race detector's pause.
	syscall.Exit(0)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// freePort keeps a port on every address until the test ends. The socket is bound
// but does not listen, so a server may ask for the port by number, while the
// kernel gives it to nobody who asks for any port.
func freePort(t *testing.T) int {
	t.Helper()
	fd := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	t.Cleanup(func() { _ = syscall.Close(fd) })
	if err := errors.Join(syscall.Bind(fd, &syscall.SockaddrInet4{}), syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)); err != nil {
		t.Fatal(err)
	}
	return must(syscall.Getsockname(fd)).(*syscall.SockaddrInet4).Port
}

func TestAFreePortTakesAServerOnEveryAddress(t *testing.T) {
	// With this many, a port that is not kept, or not tried on every address, is all but sure to collide.
	const ports = 300
	listen := func(address string) {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
	}
	var free []int
	for range ports {
		listen(port.EveryAddress(0))
		free = append(free, freePort(t))
	}
	for _, number := range free {
		listen(fmt.Sprint(":", number))
	}
}

// pod is a running launcher, with the test as its agent and its kubelet.
type pod struct {
	t       *testing.T
	dir     string
	config  Config
	signals chan os.Signal
	ended   chan struct{}
	socket  net.Conn
	conn    *control.Conn
	state   control.State
}

func newPod(t *testing.T, adjust func(*Config)) *pod {
	t.Helper()
	dir := t.TempDir()
	output := must(os.Create(filepath.Join(dir, "output")))
	config := must(ForPod(`{"image":"minio:test"}`, slog.New(slog.DiscardHandler)))
	config.binaries = []string{filepath.Join(dir, "absent"), must(os.Executable())}
	config.socket, config.certsDir, config.cgroupDir = filepath.Join(dir, "s"), dir, dir
	config.minioPort, config.probeAddress = freePort(t), local.Address(freePort(t))
	config.exportDir, config.trialDir = filepath.Join(dir, "exports"), filepath.Join(dir, "trial")
	config.stdout, config.stderr = output, output
	config.timing = timing{maxGap: never, slowHold: never, maxQuiesce: never, maxTrial: patience, maxStartFreeze: never, maxGuardedHold: never, rescan: never, maxFreeze: never, maxAhead: never, stopGrace: 10 * time.Millisecond, exitGrace: never, kill: never, poll: 20 * time.Millisecond, readyFor: never, inspect: patience}
	if adjust != nil {
		adjust(&config)
	}
	p := &pod{t: t, dir: dir, config: config, signals: make(chan os.Signal, 4), ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		if err := Run(config, p.signals); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		for _, name := range []string{hangs, hasRequests, ignoresTerm, answersSlowly} {
			p.unset(name)
		}
		p.signals <- syscall.SIGTERM
		p.awaitEnd()
		_ = output.Close()
	})
	p.connect()
	return p
}

func (p *pod) dial() {
	p.t.Helper()
	eventually(p.t, "the launcher listens", func() bool {
		socket, err := new(net.Dialer).DialContext(p.t.Context(), "unix", p.config.socket)
		p.socket, p.conn = socket, control.NewConn(socket)
		return err == nil
	})
	_ = p.socket.SetReadDeadline(time.Now().Add(patience))
}

func (p *pod) connect() {
	p.t.Helper()
	p.dial()
	p.state = must(p.conn.Receive())
}

func (p *pod) await(what string, holds func(control.State) bool) {
	p.t.Helper()
	for !holds(p.state) {
		next, err := p.conn.Receive()
		if err != nil {
			p.t.Fatalf("waiting until %s: %v; the last exit: %+v", what, err, p.state.Exit)
		}
		p.state = next
	}
}

func (p *pod) awaitEnd() {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatal("the launcher did not exit")
	}
}

func (p *pod) do(op control.Op, start *control.Start) {
	p.t.Helper()
	p.send(control.Command{Op: op, Start: start})
}

func (p *pod) send(command control.Command) {
	p.t.Helper()
	seq := must(p.conn.Send(command))
	p.await(string(command.Op)+" is acknowledged", func(s control.State) bool { return s.Seq >= seq })
}

func (p *pod) generation(id string, env ...string) *control.Start {
	return &control.Start{Generation: id, Env: append(env, standInDir+"="+p.dir)}
}

func (p *pod) start(start *control.Start) standInReport {
	p.t.Helper()
	p.unset("report")
	p.do(control.OpStart, start)
	return awaitReport(p.t, p.dir)
}

func (p *pod) serve() standInReport {
	p.t.Helper()
	report := p.start(p.generation("a"))
	p.awaitProbe(names.ReadinessPath, true)
	return report
}

func awaitReport(t *testing.T, dir string) (report standInReport) {
	t.Helper()
	eventually(t, "the stand-in runs", func() bool {
		data, err := os.ReadFile(filepath.Join(dir, "report"))
		return err == nil && json.Unmarshal(data, &report) == nil
	})
	return report
}

func (p *pod) set(name string) { _ = must(os.Create(filepath.Join(p.dir, name))).Close() }

func (p *pod) unset(name string) { _ = os.Remove(filepath.Join(p.dir, name)) }

func (p *pod) has(name string) bool {
	_, err := os.Stat(filepath.Join(p.dir, name))
	return err == nil
}

// awaitAgain waits for the stand-in to note something twice more, so that the
// launcher has acted on the first.
func (p *pod) awaitAgain(name string) {
	p.t.Helper()
	for range 2 {
		p.unset(name)
		eventually(p.t, name, func() bool { return p.has(name) })
	}
}

func (p *pod) probe(path string) bool {
	request := must(http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://"+p.config.probeAddress+path, nil))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Error(err)
		return false
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode == http.StatusOK
}

func (p *pod) awaitProbe(path string, want bool) {
	p.t.Helper()
	eventually(p.t, fmt.Sprint(path, " is ", want), func() bool { return p.probe(path) == want })
}

func (p *pod) wantProbe(when, path string, want bool) {
	p.t.Helper()
	if p.probe(path) != want {
		p.t.Fatalf("%s: %s is %t", when, path, !want)
	}
}

// processState is the letter in /proc, or "" once the process is reaped.
func processState(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, after, _ := strings.Cut(string(stat), ") ")
	state, _, _ := strings.Cut(after, " ")
	return state
}

func frozen(pid int) bool { return processState(pid) == "T" }

func reaped(pid int) bool { return processState(pid) == "" }

// syncBuffer collects a launcher's log.
type syncBuffer struct{ tail }

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.keep(p)
	return len(p), nil
}

func (b *syncBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }
