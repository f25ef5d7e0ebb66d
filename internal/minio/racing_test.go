package minio

import (
	"slices"
	"testing"

	"lockstep.local/lockstep/protocol"
)

func TestWhereAReadCanDestroyAWrite(t *testing.T) {
	pool := func(name string, servers, setSize, parity int) protocol.Pool {
		return protocol.Pool{Name: name, Servers: servers, SetSize: setSize, Parity: parity}
	}
	for name, c := range map[string]struct {
		pools protocol.Pools
		want  []string
	}{
		"one pool":                        {protocol.Pools{pool("a", 32, 16, 4)}, nil},
		"a second pool":                   {protocol.Pools{pool("a", 4, 16, 4), pool("b", 4, 16, 4)}, []string{"b"}},
		"parity is half its sets":         {protocol.Pools{pool("a", 4, 16, 4), pool("b", 4, 8, 4)}, nil},
		"sets of odd size":                {protocol.Pools{pool("a", 3, 3, 1), pool("b", 3, 3, 1)}, []string{"b"}},
		"the first pool's sets lie apart": {protocol.Pools{pool("a", 32, 16, 4), pool("b", 4, 8, 4)}, []string{"a"}},
	} {
		if got := RacingPools(c.pools); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
