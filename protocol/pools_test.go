package protocol

import (
	"slices"
	"strings"
	"testing"
)

func TestMembersAndHas(t *testing.T) {
	pools := Pools{pool("s-b", 1, 1, 1, 0), pool("s-b-1", 2, 1, 2, 1)}
	members := []string{"s-b-0", "s-b-1-0", "s-b-1-1"}
	if got := pools.Members(); !slices.Equal(got, members) {
		t.Errorf("got %v, want %v", got, members)
	}
	for _, pod := range append([]string{"", "0", "-0", "s-b", "s-b-", "s-b-1", "s-b-1-2", "s-b--1", "s-c-0", "s-b-x"}, members...) {
		if got, want := pools.Has(pod), slices.Contains(members, pod); got != want {
			t.Errorf("Has(%q) is %t", pod, got)
		}
	}
}

func TestSameList(t *testing.T) {
	for _, c := range []struct {
		name  string
		other Pools
		want  bool
	}{
		{"same", Pools{poolA, poolB}, true},
		{"other parity", Pools{pool("a", 2, 2, 4, 1), poolB}, true},
		{"reordered", Pools{poolB, poolA}, false},
		{"shorter", Pools{poolA}, false},
		{"other servers", Pools{pool("a", 4, 2, 4, 2), poolB}, false},
		{"other drives", Pools{pool("a", 2, 4, 4, 2), poolB}, false},
	} {
		if got := (Pools{poolA, poolB}).SameList(c.other); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestKeepWriteQuorum(t *testing.T) {
	for _, c := range []struct {
		name  string
		pools Pools
		down  string
		want  bool
	}{
		{"nobody down", Pools{pool("a", 1, 1, 1, 0)}, "", true},
		{"the only server", Pools{pool("a", 1, 4, 4, 2)}, "a-0", false},
		{"one of two", Pools{pool("a", 2, 2, 4, 2)}, "a-1", false},
		{"one of four", Pools{pool("a", 4, 1, 4, 2)}, "a-3", true},
		{"half is not enough when parity is half", Pools{pool("a", 4, 1, 4, 2)}, "a-0 a-3", false},
		{"exactly the parity", Pools{pool("a", 4, 4, 16, 4)}, "a-0", true},
		{"one drive past the parity", Pools{pool("a", 4, 4, 16, 3)}, "a-0", false},
		{"no parity", Pools{pool("a", 4, 1, 4, 0)}, "a-0", false},
		{"two in different sets", Pools{pool("a", 8, 1, 4, 1)}, "a-3 a-4", true},
		{"two in one set", Pools{pool("a", 8, 1, 4, 1)}, "a-4 a-7", false},
		{"a server's drives are spread over the sets", Pools{pool("a", 4, 2, 4, 1)}, "a-0", true},
		{"sets that wrap around the servers", Pools{pool("a", 6, 2, 4, 1)}, "a-0 a-5", false},
		{"one in each pool", Pools{pool("a", 4, 1, 4, 2), pool("b", 4, 1, 4, 2)}, "a-0 b-0", true},
		{"the second pool loses it", Pools{pool("a", 4, 1, 4, 2), poolB}, "b-0", false},
		{"a stranger", Pools{poolA}, "c-0", true},
	} {
		if got := c.pools.KeepWriteQuorum(strings.Fields(c.down)); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestImpossibleLayoutsAreRefused(t *testing.T) {
	for name, pools := range map[string]Pools{
		"no pools":         nil,
		"no name":          {pool("", 4, 1, 4, 2)},
		"no servers":       {pool("a", 0, 1, 4, 2)},
		"no drives":        {pool("a", 4, 0, 4, 2)},
		"too many drives":  {pool("a", 4, MaxDrives+1, 4, 2)},
		"no set":           {pool("a", 4, 1, 0, 0)},
		"negative parity":  {pool("a", 4, 1, 4, -1)},
		"parity over half": {pool("a", 4, 1, 4, 3)},
		"too many servers": {pool("a", MaxMembers, 1, 4, 2), poolB},
	} {
		if pools.validate() == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}
