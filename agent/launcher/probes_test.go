package launcher

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/internal/names"
)

func userProbe(c *Config) *names.Probe {
	return &names.Probe{Port: c.minioPort, Path: "/user", Headers: []names.Header{{Name: "X-Probe", Value: "yes"}}}
}

func TestReadinessLastsThroughARound(t *testing.T) {
	p := newPod(t, func(c *Config) { c.pod.Readiness = userProbe(c) })
	p.wantProbe("before the first start", names.ReadinessPath, false)
	p.serve()
	p.do(control.OpStop, nil)
	p.wantProbe("stopped", names.ReadinessPath, true)
	p.set(waitsForPeers)
	p.start(p.generation("b"))
	p.awaitAgain("refused")
	p.wantProbe("joining", names.ReadinessPath, true)
	p.do(control.OpRetire, nil)
	p.wantProbe("retired", names.ReadinessPath, false)
}

func TestReadinessEnds(t *testing.T) {
	p := newPod(t, func(c *Config) { c.pod.Readiness = userProbe(c) })
	pid := p.serve().PID
	for _, fault := range []string{waitsForPeers, failsProbe} {
		p.set(fault)
		p.awaitProbe(names.ReadinessPath, false)
		p.unset(fault)
		p.awaitProbe(names.ReadinessPath, true)
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	p.await("the exit is reported", func(s control.State) bool { return s.Exit != nil })
	if p.state.Exit.Status != "signal: killed" {
		t.Errorf("status %q", p.state.Exit.Status)
	}
	p.wantProbe("crashed", names.ReadinessPath, false)
}

func TestUserLivenessJudgesOnlyAServerThatShouldAnswer(t *testing.T) {
	p := newPod(t, func(c *Config) { c.pod.Liveness = userProbe(c) })
	p.set(failsProbe)
	p.set(waitsForPeers)
	p.wantProbe("before the first round", names.LivenessPath, true)
	startFrozen(p)
	p.await("held", isFrozen)
	p.wantProbe("held", names.LivenessPath, true)
	p.do(control.OpRelease, nil)
	p.awaitAgain("refused")
	p.wantProbe("waiting for peers", names.LivenessPath, true)

	p.unset(waitsForPeers)
	p.awaitProbe(names.LivenessPath, false)
	p.unset(failsProbe)
	p.wantProbe("healthy", names.LivenessPath, true)

	p.set(hangs)
	overtaken := make(chan bool)
	go func() { overtaken <- p.probe(names.LivenessPath) }()
	eventually(t, "the probe is under way", func() bool { return p.has("hanging-user") })
	p.do(control.OpStop, nil)
	if !<-overtaken {
		t.Error("a probe failed because a stop overtook it")
	}
	p.wantProbe("stopped", names.LivenessPath, true)
}

func TestUserStartupHoldsBackTheOtherProbes(t *testing.T) {
	warm := filepath.Join(t.TempDir(), "warm")
	closed := freePort(t)
	p := newPod(t, func(c *Config) {
		c.pod.Startup = &names.Probe{Command: []string{must(os.Executable()), "exists", warm}}
		c.pod.Readiness = &names.Probe{Port: c.minioPort}
		c.pod.Liveness = &names.Probe{Port: closed}
	})
	p.wantProbe("before the first round", names.StartupPath, true)
	p.start(p.generation("a"))
	p.awaitProbe(names.StartupPath, false)
	p.wantProbe("starting", names.LivenessPath, true)
	p.wantProbe("starting", names.ReadinessPath, false)
	_ = must(os.Create(warm)).Close()
	p.wantProbe("started", names.StartupPath, true)
	p.wantProbe("started", names.ReadinessPath, true)
	p.wantProbe("started", names.LivenessPath, false)
}

func TestHowLongReadinessLasts(t *testing.T) {
	p := &process{wanted: context.Background()}
	refuse := func(h *health) { h.observe(p, local.Health{Status: http.StatusServiceUnavailable}, nil) }
	for name, test := range map[string]struct {
		then  func(*health)
		lasts time.Duration
	}{
		"slow answers":                {func(h *health) { h.observe(p, local.Health{}, context.DeadlineExceeded) }, 30 * time.Second},
		"refusals":                    {refuse, 2 * time.Second},
		"peers stopped first":         {func(h *health) { refuse(h); h.pause(); refuse(h) }, 30 * time.Second},
		"round after round":           {func(h *health) { h.pause(); time.Sleep(20 * time.Second); h.pause() }, 30 * time.Second},
		"refusals after a good round": {func(h *health) { h.pause(); h.observe(p, local.Health{Status: http.StatusOK}, nil); refuse(h) }, 2 * time.Second},
		"a round when unready":        {func(h *health) { h.clear(); h.pause() }, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := &health{timing: must(ForPod("{}", nil)).timing}
			began := time.Now()
			h.observe(p, local.Health{Status: http.StatusOK}, nil)
			for test.then(h); h.ready(); {
				time.Sleep(time.Second)
			}
			if got := time.Since(began); got != test.lasts {
				t.Errorf("%s: ready for %s, want %s", name, got, test.lasts)
			}
		})
	}
}
