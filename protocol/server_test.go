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
