package minio

import (
	"testing"

	"lockstep.local/lockstep/protocol"
)

func TestFragileSets(t *testing.T) {
	for _, c := range []struct{ servers, drives, setSize, parity, fragile int }{
		{3, 2, 6, 3, 1}, {3, 8, 12, 4, 2}, {3, 1, 3, 1, 1}, {4, 1, 4, 2, 0}, {4, 4, 16, 4, 0}, {4, 4, 16, 2, 1}, {16, 2, 16, 4, 0},
	} {
		list := protocol.Pools{
			{StatefulSet: "other", Servers: 2, Drives: 1, SetSize: 2, Parity: 1},
			{StatefulSet: "a", Servers: c.servers, Drives: c.drives, SetSize: c.setSize, Parity: c.parity},
		}
		if got := FragileSets(list, "a-1"); len(got) != c.fragile || (len(got) > 0 && got[0].Pool != 1) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
