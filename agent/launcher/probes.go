package launcher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"

	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/internal/names"
)

var (
	errNotReady     = errors.New("MinIO has not joined its peers, cannot read, or is stopping")
	errUserNotReady = errors.New("the tenant's readiness probe failed just before MinIO was stopped")
)

// probes answers kubelet (rule 7). kubelet's own periods, timeouts and
// thresholds apply to the user's probes, which run when it asks.
type probes struct {
	pod    names.PodConfig
	health *health
	// started is the last process that passed the user's startup probe.
	started atomic.Pointer[process]
	// userUnready is the last verdict of the user's readiness probe.
	userUnready atomic.Bool
}

func (pr *probes) handler() http.Handler {
	mux := http.NewServeMux()
	for path, probe := range map[string]func(context.Context) error{
		names.StartupPath:   pr.startup,
		names.LivenessPath:  pr.liveness,
		names.ReadinessPath: pr.readiness,
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			if err := probe(r.Context()); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			}
		})
	}
	return mux
}

// startup passes while the pod waits for its first round, which may take days.
// kubelet then never asks again, so the other two run the user's startup probe
// for each process, to hold back the user's other probes as kubelet would.
func (pr *probes) startup(ctx context.Context) error {
	if p := pr.health.meantToAnswer(); p != nil {
		return pr.excuse(p, pr.checkStarted(ctx, p))
	}
	return nil
}

func (pr *probes) liveness(ctx context.Context) error {
	if p := pr.health.meantToAnswer(); p != nil && pr.checkStarted(ctx, p) == nil {
		return pr.excuse(p, runProbe(ctx, p, pr.pod.Liveness))
	}
	return nil
}

func (pr *probes) readiness(ctx context.Context) error {
	if !pr.health.ready() {
		return errNotReady
	}
	if p := pr.health.meantToAnswer(); p != nil {
		err := pr.checkStarted(ctx, p)
		if err == nil {
			err = runProbe(ctx, p, pr.pod.Readiness)
		}
		if pr.judges(p) {
			pr.userUnready.Store(err != nil)
			return err
		}
	}
	if pr.userUnready.Load() {
		return errUserNotReady
	}
	return nil
}

func (pr *probes) checkStarted(ctx context.Context, p *process) error {
	if pr.started.Load() != p {
		if err := runProbe(ctx, p, pr.pod.Startup); err != nil {
			return err
		}
		pr.started.Store(p)
	}
	return nil
}

// judges reports whether a probe of p still counts: a stop may have overtaken it.
func (pr *probes) judges(p *process) bool {
	return p.wanted.Err() == nil && pr.health.meantToAnswer() == p
}

func (pr *probes) excuse(p *process, err error) error {
	if !pr.judges(p) {
		return nil
	}
	return err
}

// runProbe runs one of the user's probes. Anyone on the pod network can read
// its error, so a command's output is dropped.
func runProbe(ctx context.Context, p *process, probe *names.Probe) error {
	if probe == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.wanted, cancel)()

	switch {
	case len(probe.Command) > 0:
		null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer func() { _ = null.Close() }()
		return runToEnd(ctx, probe.Command, p.env.entries(), null)
	case probe.Path != "":
		header := http.Header{}
		for _, h := range probe.Headers {
			header.Add(h.Name, h.Value)
		}
		status, err := p.api.Status(ctx, probe.Port, probe.Path, header)
		if err == nil && status >= http.StatusBadRequest {
			return fmt.Errorf("the tenant's probe got status %d", status)
		}
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", local.Address(probe.Port))
	if err != nil {
		return err
	}
	return conn.Close()
}
