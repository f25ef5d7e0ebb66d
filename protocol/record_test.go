package protocol

import (
	"slices"
	"strings"
	"testing"
)

func TestPendingAndHeld(t *testing.T) {
	g1, g2, g3 := ref(1, "x", poolA), ref(2, "x", poolA), ref(3, "", poolA)
	longer, upgraded := ref(2, "x", poolA, poolB), ref(2, "y", poolA)
	g2Failed := &Failure{ID: g2.ID}
	for _, c := range []struct {
		name    string
		rec     Record
		pending *Ref
		held    bool
	}{
		{"a new record", Record{}, nil, false},
		{"first boot", Record{Proposed: g1}, g1, false},
		{"idle", Record{Committed: g1, Proposed: g1, Verified: g1}, nil, false},
		{"a proposal", Record{Committed: g1, Proposed: g2}, g2, false},
		{"an open round keeps its target", Record{Committed: g1, Proposed: g3, Round: &Round{Target: *g2}}, g2, false},
		{"paused", Record{Committed: g1, Proposed: g2, Paused: true}, g2, true},
		{"a pod is replaced", Record{Committed: g1, Proposed: g2, Replacing: &Replacement{}}, g2, true},
		{"not approved", Record{Committed: g1, Proposed: g2, AwaitsApproval: true}, g2, true},
		{"unverified is no reason to revert", Record{Committed: g2, Proposed: g2, Verified: g1}, nil, false},
		{"a revert", Record{Committed: g2, Proposed: g2, Verified: g1, Failed: g2Failed}, g1, false},
		{"a pause holds a revert", Record{Committed: g2, Proposed: g2, Verified: g1, Failed: g2Failed, Paused: true}, g1, true},
		{"a newer proposal wins", Record{Committed: g2, Proposed: g3, Verified: g1, Failed: g2Failed}, g3, false},
		{"but not before it is approved", Record{Committed: g2, Proposed: g3, Verified: g1, Failed: g2Failed, AwaitsApproval: true}, g1, false},
		{"an undo needs no approval to revert", Record{Committed: g2, Proposed: g1, Verified: g1, Failed: g2Failed, AwaitsApproval: true}, g1, false},
		{"what failed is not tried again", Record{Committed: g1, Proposed: g2, Verified: g1, Failed: g2Failed}, nil, false},
		{"nothing to go back to", Record{Committed: g2, Proposed: g2, Failed: g2Failed}, nil, false},
		{"a pool list is not undone", Record{Committed: longer, Proposed: longer, Verified: g1, Failed: g2Failed}, nil, false},
		{"a binary is not undone", Record{Committed: upgraded, Proposed: upgraded, Verified: g1, Failed: g2Failed}, nil, false},
	} {
		if got := c.rec.Pending(); got != c.pending && !got.Is(c.pending) {
			t.Errorf("%s: pending is %+v, want %+v", c.name, got, c.pending)
		}
		if got := c.rec.Suspended(); got != c.held {
			t.Errorf("%s: held is %t", c.name, got)
		}
	}
}

func TestRecordMembers(t *testing.T) {
	a, ab, b := ref(1, "", poolA), ref(2, "", poolA, poolB), ref(3, "", poolB)
	for _, c := range []struct {
		name string
		rec  Record
		want string
	}{
		{"a new record", Record{}, ""},
		{"first boot", Record{Proposed: a}, "a-0 a-1"},
		{"a pool is added", Record{Committed: a, Proposed: ab}, "a-0 a-1 b-0"},
		{"a pool is removed", Record{Committed: ab, Proposed: b}, "a-0 a-1 b-0"},
		{"and is gone after the commit", Record{Committed: b, Proposed: b, Verified: ab}, "b-0"},
		{"a failed proposal adds nobody", Record{Committed: a, Proposed: ab, Failed: &Failure{ID: ab.ID}}, "a-0 a-1"},
		{"former pods vote once each", Record{Proposed: b, Former: []string{"c-0", "b-0", "a-1"}}, "a-1 b-0 c-0"},
	} {
		if got := strings.Join(c.rec.Members(), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNamed(t *testing.T) {
	rec := fullRecord()
	if got, want := rec.Named(), []ID{"g2", "g4", "g1", "g3"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	rec.Proposed, rec.Verified, rec.Round = rec.Committed, nil, nil
	if got, want := rec.Named(), []ID{"g2"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLockFor(t *testing.T) {
	idle, pod := NewRecord("u", "7", nil), Replacement{Pod: "a-0", UID: "1"}
	held, ok := idle.LockFor(pod)
	if !ok || *held.Replacing != pod || held.Revision != idle.Revision+1 || held.Stamp != idle.Stamp {
		t.Errorf("got %+v, %t", held, ok)
	}
	if _, ok := held.LockFor(Replacement{Pod: "a-1"}); ok {
		t.Error("two pods are held at once")
	}
	if _, ok := (Record{Round: &Round{}}).LockFor(pod); ok {
		t.Error("a pod is held during a round")
	}
}

func TestFollows(t *testing.T) {
	g1, g2 := ref(1, "", poolA), ref(2, "", poolA)
	at := func(revision uint64, committed *Ref, ended, open uint64) Record {
		rec := Record{UID: "u", Revision: revision, Committed: committed}
		if ended > 0 {
			rec.Last = &Result{Number: ended}
		}
		if open > 0 {
			rec.Round = &Round{Number: open}
		}
		return rec
	}
	for _, c := range []struct {
		name           string
		earlier, later Record
		want           bool
	}{
		{"a first proposal", at(1, nil, 0, 0), at(2, nil, 0, 0), true},
		{"a round opens", at(5, g1, 1, 0), at(6, g1, 1, 2), true},
		{"it stays open", at(6, g1, 1, 2), at(7, g1, 1, 2), true},
		{"it ends", at(6, g1, 1, 2), at(7, g2, 2, 0), true},
		{"whole rounds were missed", at(6, g1, 1, 2), at(30, g1, 7, 8), true},
		{"the same revision", at(5, g1, 1, 0), at(5, g1, 1, 0), false},
		{"an older revision", at(7, g2, 2, 0), at(6, g1, 1, 2), false},
		{"a round is forgotten", at(7, g2, 2, 0), at(9, g1, 1, 0), false},
		{"an open round vanishes", at(6, g1, 1, 2), at(9, g1, 1, 0), false},
		{"a commit is overridden", at(7, g2, 2, 0), at(7+overrideLead, g1, 2, 0), false},
	} {
		if got := c.later.follows(c.earlier); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestInvalidRecordsAreRefused(t *testing.T) {
	for name, edit := range map[string]func(*Record){
		"voided":                 func(r *Record) { r.UID = "" },
		"no revision":            func(r *Record) { r.Revision = 0 },
		"a bad committed ID":     func(r *Record) { r.Committed.ID = "G/2" },
		"a proposal of no pools": func(r *Record) { r.Proposed.Pools = nil },
		"a round for nothing":    func(r *Record) { r.Round.Target = Ref{} },
	} {
		rec := fullRecord()
		edit(&rec)
		if rec.Validate() == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestAReadCompletesACopyThatAnOldAgentRelayed(t *testing.T) {
	stored := Record{UID: "u", Revision: 3, Stamp: "relabelled", Proposed: fullRef(1), Untried: "g1", CalmWaitSeconds: new(int32(9))}
	relayed := stored.asRelayed()
	relayed.Stamp = "earlier"
	n := NewNode("store-pool-0-1", &relayed, 1)
	n.Step(0, Tick{})
	saved := false
	for _, effect := range n.Step(1, Fetched{Record: &stored}) {
		switch e := effect.(type) {
		case Void:
			t.Error("it voids the record")
		case Save:
			saved = e.Record.Untried == "g1"
		}
	}
	if !saved {
		t.Error("it keeps the copy that lacks fields")
	}
}
