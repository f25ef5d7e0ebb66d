package launcher

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/agent/launcher/port"
	"lockstep.local/lockstep/internal/names"
)

// process is one run of MinIO.
type process struct {
	*child
	generation string
	argv       []string
	api        *local.API
	env        environment
	// handover is nil if the process binds its port itself, and fallback then says why.
	handover *port.Handover
	fallback string
	// wanted ends when a stop begins or the process exits.
	wanted context.Context
	unwant context.CancelFunc
	// served says that it has been able to read, so it may have clients.
	served atomic.Bool
	// loaded is set by OpLoaded.
	loaded atomic.Bool

	output  tail
	copying sync.WaitGroup
}

func newProcess(cfg Config, server binary, start control.Start) *process {
	p := &process{
		generation: start.Generation,
		argv:       slices.Concat([]string{server.path, "server", "--address", fmt.Sprint(":", cfg.minioPort), "--certs-dir", cfg.certsDir}, start.Flags),
		env:        mergeEnv(server.env, start.Env),
		api:        local.New(cfg.minioPort, cfg.certsDir, start, slices.Concat(server.env, start.Env)),
	}
	p.fallback = whyNoHandover(server, p.env)
	return p
}

func startProcess(cfg Config, kept *port.Port, server binary, start control.Start) (*process, error) {
	p := newProcess(cfg, server, start)
	if err := p.spawn(cfg, kept, p.env, nil); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) spawn(cfg Config, kept *port.Port, env environment, stdin *os.File) error {
	stdout, err := p.output.tee(cfg.stdout, &p.copying)
	if err != nil {
		return err
	}
	defer func() { _ = stdout.Close() }()
	stderr, err := p.output.tee(cfg.stderr, &p.copying)
	if err != nil {
		return err
	}
	defer func() { _ = stderr.Close() }()
	if err = p.fork(kept, env, stdin, stdout, stderr); err != nil {
		return err
	}
	p.wanted, p.unwant = context.WithCancel(context.Background())
	return nil
}

// awaitIdle waits for a moment with no request in flight, because MinIO cuts them
// off on SIGTERM. It does not wait for a server that cannot tell.
func (p *process) awaitIdle(limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for p.busy(ctx) {
		sleep(ctx, 10*time.Millisecond)
	}
}

func (p *process) busy(ctx context.Context) bool { return p.served.Load() && p.api.Busy(ctx) }

// image changes with each exec, since the kernel then picks new addresses. It is "" once the process has gone.
func (p *process) image() string {
	vector, _ := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", p.pid))
	return string(vector)
}

// lastOutput waits for the pipes of a reaped process, though not for a stray
// descendant that holds them open.
func (p *process) lastOutput() string {
	copied := make(chan struct{})
	go func() {
		p.copying.Wait()
		close(copied)
	}()
	select {
	case <-copied:
	case <-time.After(time.Second):
	}
	return p.output.String()
}

type environment map[string]string

func mergeEnv(container, generation []string) environment {
	env := environment{}
	for _, entry := range slices.Concat(container, generation) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	delete(env, names.EnvLauncher)
	return env
}

func (e environment) entries() []string {
	entries := slices.Sorted(maps.Keys(e))
	for i, name := range entries {
		entries[i] = name + "=" + e[name]
	}
	return entries
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
