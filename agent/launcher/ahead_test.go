package launcher

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
)

// withFile is a generation as the agent lays it out, with a file larger than a pipe holds.
func (p *pod) withFile(id string) *control.Start {
	path := filepath.Join(p.dir, id+".env")
	text := "export PADDING=\"" + strings.Repeat("x", 100<<10) + "\"\nexport IN_FILE=\"" + id + "\"\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
	return p.generation(id, envFileVariable+"="+path, `MINIO_ARGS=/export "a"`)
}

// prepare returns the process once it waits at its pipe.
func (p *pod) prepare(start *control.Start) (pid int) {
	p.t.Helper()
	p.unset("loaded")
	p.do(control.OpPrepare, start)
	p.await("it has loaded", func(s control.State) bool { return !s.Preparing })
	return must(strconv.Atoi(string(must(os.ReadFile(filepath.Join(p.dir, "loaded"))))))
}

func TestAProcessStartedAheadWaitsForItsStart(t *testing.T) {
	p := newPod(t, nil)
	old := p.serve()
	p.set(loadsSlowly)
	p.do(control.OpPrepare, p.withFile("b"))
	if !p.state.Preparing {
		t.Error("a process that has not reached its pipe counts as loaded")
	}
	p.unset(loadsSlowly)
	pid := p.prepare(p.withFile("b"))
	if p.state.Generation != "a" || awaitReport(t, p.dir).PID != old.PID {
		t.Fatalf("the next process went on beside the old: %+v", p.state)
	}
	p.do(control.OpStop, nil)
	if p.state.Generation != "" || reaped(pid) {
		t.Fatalf("after the stop: state %+v, next process %q", p.state, processState(pid))
	}

	start := p.withFile("b")
	start.Freeze = true
	ahead := p.start(start)
	if ahead.PID != pid || p.state.Generation != "b" {
		t.Fatalf("process %d runs %q, but %d was loaded", ahead.PID, p.state.Generation, pid)
	}
	p.await("it is frozen", func(s control.State) bool { return s.Frozen })
	p.do(control.OpStop, nil)
	plain := p.start(p.withFile("b"))
	if !slices.Equal(slices.Sorted(slices.Values(ahead.Env)), slices.Sorted(slices.Values(plain.Env))) || !slices.Contains(ahead.Env, "IN_FILE=b") {
		t.Error("its variables are not those of a plain start")
	}
}

func TestAServerThatIgnoresThePipeKnowsNoDrive(t *testing.T) {
	t.Setenv("MINIO_VOLUMES", "/from-the-image")
	p := newPod(t, nil)
	p.set(ignoresEnvFile)
	p.do(control.OpPrepare, p.withFile("a"))
	for _, entry := range awaitReport(t, p.dir).Env {
		if strings.Contains(entry, "/export") || strings.Contains(entry, "/from-the-image") {
			t.Errorf("it was given %s", entry)
		}
	}
}

func TestAnotherStartDiscardsTheProcessStartedAhead(t *testing.T) {
	p := newPod(t, nil)
	pid := p.prepare(p.withFile("b"))
	if report := p.start(p.withFile("a")); !slices.Contains(report.Env, "IN_FILE=a") || report.PID == pid || !reaped(pid) {
		t.Errorf("process %d runs, and %d is %q", report.PID, pid, processState(pid))
	}
}

func TestAStartOutlivesTheLossOfItsProcess(t *testing.T) {
	for name, lose := range map[string]func(pid int){
		"killed":  func(pid int) { _ = syscall.Kill(pid, syscall.SIGKILL) },
		"expired": nil,
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, func(c *Config) {
				if lose == nil {
					c.timing.maxAhead = 2 * time.Second
				}
			})
			pid := p.prepare(p.withFile("a"))
			if lose != nil {
				lose(pid)
			}
			eventually(t, "it is gone", func() bool { return reaped(pid) })
			if p.start(p.withFile("a")); p.state.Generation != "a" || p.state.Exit != nil {
				t.Errorf("state %+v", p.state)
			}
		})
	}
}

func TestNothingIsStartedAheadNearTheMemoryLimit(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		room  bool
	}{
		"no cgroup":    {nil, true},
		"v2, no limit": {map[string]string{"memory.max": "max\n", "memory.stat": "anon 900000000\n"}, true},
		"v2, cache":    {map[string]string{"memory.max": "1000000000\n", "memory.stat": "anon_thp 900000000\nanon 100\nfile 900000000\n"}, true},
		"v2, full":     {map[string]string{"memory.max": "1000000000\n", "memory.stat": "anon 900000000\n"}, false},
		"v1, no limit": {map[string]string{"memory/memory.limit_in_bytes": "9223372036854771712\n", "memory/memory.stat": "total_rss 900000000\n"}, true},
		"v1, full":     {map[string]string{"memory/memory.limit_in_bytes": "1000000000\n", "memory/memory.stat": "rss 1\ntotal_rss 900000000\n"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, nil)
			_ = os.Mkdir(filepath.Join(p.dir, "memory"), 0o700)
			for file, text := range c.files {
				if err := os.WriteFile(filepath.Join(p.dir, file), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			p.set(loadsSlowly)
			if p.do(control.OpPrepare, p.withFile("a")); p.state.Preparing != c.room {
				t.Errorf("started ahead: %t", p.state.Preparing)
			}
		})
	}
}
