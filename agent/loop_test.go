package agent

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/metrics"
	"lockstep.local/lockstep/agent/stage"
	"lockstep.local/lockstep/protocol"
)

// loopOnly returns an agent that has a disk, and none of the goroutines that feed its loop.
func loopOnly(t *testing.T) *agent {
	cfg := Config{Dirs: stage.Dirs{State: filepath.Join(t.TempDir(), "state")}, Log: slog.New(slog.DiscardHandler), Metrics: metrics.New()}
	cfg.Pod = "a-0"
	disk, _, err := stage.Open(cfg.Dirs, cfg.PodUID)
	if err != nil {
		t.Fatal(err)
	}
	return &agent{Config: cfg, began: time.Now(), inbox: make(chan func(), inboxSize), disk: disk, node: protocol.NewNode(cfg.Pod, nil, 1)}
}

func TestWorkThatTheLoopHasCancelledNeverReportsBack(t *testing.T) {
	a := loopOnly(t)
	work, cancel := context.WithCancel(t.Context())
	a.post(t.Context(), cancel)
	a.postEvent(work, protocol.Healthy{ID: "late"})
	a.postEvent(t.Context(), protocol.Healthy{ID: "wanted"})
	for len(a.inbox) > 0 {
		(<-a.inbox)()
	}
	if len(a.queue) != 1 || a.queue[0] != (protocol.Healthy{ID: "wanted"}) {
		t.Errorf("the events are %v", a.queue)
	}
}

func TestAContainerThatIsKilledInAStartCountsAsAnExit(t *testing.T) {
	for name, c := range map[string]struct {
		was  server
		lost protocol.ID
	}{
		"MinIO ran":                {server{state: control.State{Generation: "g"}}, "g"},
		"its start was unanswered": {server{starting: "g"}, "g"},
		"nothing ran":              {server{active: "g"}, ""},
		"the pod was ending":       {server{starting: "g", state: control.State{Terminating: true}}, ""},
	} {
		a := loopOnly(t)
		a.server = c.was
		a.onLauncherLost()
		if a.server.lost != c.lost {
			t.Errorf("%s: %q counts as lost", name, a.server.lost)
		}
	}
}

func TestAQuestionToALoopThatHasEndedReturns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, answered := ask(ctx, loopOnly(t), func() int { return 1 }); answered {
		t.Error("nobody can have answered")
	}
}

// Whatever follows a record may rest on its being saved, so the loop must end first.
func TestTheLoopEndsWhenARecordCannotBeSaved(t *testing.T) {
	a := loopOnly(t)
	if err := os.RemoveAll(a.Dirs.State); err != nil {
		t.Fatal(err)
	}
	a.raise(protocol.Fetched{Record: new(protocol.NewRecord("record", "1", nil))})
	a.raise(protocol.Tick{})
	a.loop(t.Context())
	if a.fatal == nil || a.record != nil || len(a.queue) == 0 {
		t.Errorf("the loop ended with %v, the record %v and %d events left", a.fatal, a.record, len(a.queue))
	}
}
