package protocol

import (
	"slices"
	"testing"
)

func TestBlankDrivesStartOnlyInAPoolThatHasNotServed(t *testing.T) {
	alone, both := ref(1, "sum", poolA), ref(2, "sum", poolA, poolB)
	for name, c := range map[string]struct {
		verified      *Ref
		blank, starts bool
	}{
		"a first boot":             {nil, true, true},
		"a new pool":               {alone, true, true},
		"a pool that has served":   {both, true, false},
		"once a peer has its data": {both, false, true},
	} {
		n := NewNode("b-0", &Record{UID: "u", Revision: 1, Committed: both, Verified: c.verified}, 1)
		n.Step(0, Staged{IDs: []ID{both.ID}})
		effects := n.Step(0, Process{Binaries: Binaries{{Image: "minio", Checksum: "sum"}}, Blank: c.blank})
		starts := slices.ContainsFunc(effects, func(e Effect) bool { _, isStart := e.(Start); return isStart })
		if status := n.Status(); starts != c.starts || status.AwaitsData == c.starts || status.LacksBinary {
			t.Errorf("%s: starts: %t, with %+v", name, starts, status)
		}
	}
}

func TestAServerThatIsBehindStartsOnlyWithItsPeers(t *testing.T) {
	gen := ref(1, "sum", poolA)
	starts := func(effects []Effect) bool {
		return slices.ContainsFunc(effects, func(e Effect) bool { _, isStart := e.(Start); return isStart })
	}
	process := Process{Binaries: Binaries{{Image: "minio", Checksum: "sum"}}, Behind: true}
	behind := func() *Node {
		n := NewNode("a-1", &Record{UID: "u", Revision: 1, Committed: gen, Verified: gen}, 1)
		n.Step(0, Staged{IDs: []ID{gen.ID}})
		if starts(n.Step(0, process)) || !n.Status().AwaitsRejoin {
			t.Errorf("it does not wait: %+v", n.Status())
		}
		return n
	}
	if n := behind(); !starts(n.Step(0, Process{Binaries: process.Binaries})) || n.Status().AwaitsRejoin {
		t.Error("it does not start once it has dropped its copies")
	}
	ended := Record{UID: "u", Revision: 3, Committed: gen, Verified: gen, Last: &Result{Number: 1, Coordinator: "a-0", Outcome: Abandoned}}
	open := Record{UID: "u", Revision: 2, Committed: gen, Verified: gen, Round: &Round{Number: 1, Coordinator: "a-0", Target: *gen}}
	present := behind()
	present.Step(0, Observed{open})
	if !starts(present.Step(0, Observed{ended})) {
		t.Error("it keeps its peers waiting after a round")
	}
	rebooted := NewNode("a-1", &open, 1)
	rebooted.Step(0, Staged{IDs: []ID{gen.ID}})
	rebooted.Step(0, process)
	for name, n := range map[string]*Node{"the whole round": behind(), "the end of the round": rebooted} {
		if starts(n.Step(0, Observed{ended})) || !n.Status().AwaitsRejoin {
			t.Errorf("it starts with its old copies, although it was away for %s", name)
		}
		if !starts(n.Step(0, Process{Binaries: process.Binaries})) {
			t.Errorf("it was away for %s, and does not start once it has dropped its copies", name)
		}
	}
}

func TestAStoppedTenantStartsNoServer(t *testing.T) {
	gen := ref(1, "sum", poolA)
	n := NewNode("a-1", &Record{UID: "u", Revision: 1, Committed: gen, Verified: gen, Stopped: true}, 1)
	n.Step(0, Staged{IDs: []ID{gen.ID}})
	process := Process{Running: gen.ID, Binaries: Binaries{{Image: "minio", Checksum: "sum"}}}
	if effects := n.Step(0, process); slices.ContainsFunc(effects, func(e Effect) bool { _, stops := e.(Stop); return stops }) {
		t.Errorf("it stops outside a round: %v", effects)
	}
	process.Running = ""
	if effects := n.Step(0, process); !slices.Contains(effects, Effect(Stop{Retire: true})) || n.Status().Problem != "" {
		t.Errorf("once its server has stopped: %v, with %+v", effects, n.Status())
	}
	n.Step(0, process)
	effects := n.Step(0, Observed{Record{UID: "u", Revision: 2, Committed: gen, Verified: gen}})
	if !slices.ContainsFunc(effects, func(e Effect) bool { _, starts := e.(Start); return starts }) {
		t.Errorf("once the stop is taken back: %v", effects)
	}
}
