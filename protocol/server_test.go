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

func TestAServerThatIsBehindStartsOnceItHasDroppedItsCopies(t *testing.T) {
	gen := ref(1, "sum", poolA)
	process := Process{Binaries: Binaries{{Image: "minio", Checksum: "sum"}}, Behind: true}
	n := NewNode("a-1", &Record{UID: "u", Revision: 1, Committed: gen, Verified: gen}, 1)
	n.Step(0, Staged{IDs: []ID{gen.ID}})
	if hasStart(n.Step(0, process)) || !n.Status().AwaitsRejoin {
		t.Errorf("it does not wait: %+v", n.Status())
	}
	if !hasStart(n.Step(0, Process{Binaries: process.Binaries})) || n.Status().AwaitsRejoin {
		t.Error("it does not start once it has dropped its copies")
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
