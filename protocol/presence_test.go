package protocol

import (
	"slices"
	"testing"
	"time"
)

func TestAServerKeepsItsCopiesAfterARoundOnlyIfNoPeerHasServed(t *testing.T) {
	gen := ref(1, "sum", poolA)
	before := Record{UID: "u", Revision: 1, Committed: gen, Verified: gen}
	open := Record{UID: "u", Revision: 2, Committed: gen, Verified: gen, Round: &Round{Number: 1, Coordinator: "a-0", Target: *gen}}
	ended := Record{UID: "u", Revision: 3, Committed: gen, Verified: gen, Last: &Result{Number: 1, Coordinator: "a-0", Outcome: Abandoned}}
	missed := ended
	missed.Last = &Result{Number: 1, Coordinator: "a-0", Outcome: Abandoned, Missing: []string{"a-1"}}
	caughtUp := Process{Binaries: Binaries{{Image: "minio", Checksum: "sum"}}}
	stopped, running := caughtUp, caughtUp
	stopped.Behind, running.Running = true, gen.ID
	poll := Received{Message{From: "a-0", Record: open, Poll: 1}}
	const soon, late = StartWait - time.Second, StartWait + time.Second

	type step struct {
		at    time.Duration
		event Event
	}
	tests := map[string]struct {
		saved   Record
		steps   []step
		rejoins bool
	}{
		"it was there throughout":              {before, []step{{0, stopped}, {0, Observed{open}}, {soon, Observed{ended}}}, false},
		"it was away for the whole round":      {before, []step{{0, stopped}, {0, Observed{ended}}}, true},
		"its node rebooted in the round":       {open, []step{{0, stopped}, {0, Fetched{Record: &ended}}}, true},
		"its agent restarted in the round":     {open, []step{{0, stopped}, {0, Fetched{Record: &open}}, {soon, Observed{ended}}}, false},
		"it was cut off in the round":          {before, []step{{0, stopped}, {0, Observed{open}}, {late, Observed{ended}}}, true},
		"it heard polls all through":           {before, []step{{0, stopped}, {0, Observed{open}}, {soon, poll}, {2 * soon, poll}, {3 * soon, Observed{ended}}}, false},
		"a poll waited while it was frozen":    {before, []step{{0, stopped}, {0, Observed{open}}, {late, poll}, {late, Observed{ended}}}, true},
		"a read waited while it was frozen":    {open, []step{{0, stopped}, {late, Fetched{Record: &open}}, {late, Observed{ended}}}, true},
		"it read the round after a gap":        {open, []step{{0, stopped}, {0, Fetched{Record: &open}}, {late, Tick{}}, {late, Fetched{Record: &open}}, {late, Observed{ended}}}, false},
		"its launcher came back late":          {before, []step{{0, Observed{open}}, {0, Observed{ended}}, {late, stopped}}, true},
		"it stopped after the round's end":     {before, []step{{0, running}, {0, Observed{open}}, {0, Observed{missed}}, {0, stopped}}, true},
		"it had stopped, but its vote is lost": {before, []step{{0, stopped}, {0, Observed{open}}, {soon, Observed{missed}}}, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			n := NewNode("a-1", &test.saved, 1)
			n.Step(0, Staged{IDs: []ID{gen.ID}})
			var effects []Effect
			for _, s := range test.steps {
				effects = n.Step(s.at, s.event)
			}
			if hasStart(effects) == test.rejoins || n.Status().AwaitsRejoin != test.rejoins {
				t.Fatalf("want rejoins = %t, got %v with %+v", test.rejoins, effects, n.Status())
			}
			if test.rejoins && !hasStart(n.Step(late, caughtUp)) {
				t.Error("it does not start once it has dropped its copies")
			}
		})
	}
}

func hasStart(effects []Effect) bool {
	return slices.ContainsFunc(effects, func(e Effect) bool { _, starts := e.(Start); return starts })
}
