package protocol

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// staying is the leader of a tenant whose pool b is to leave, with every member heard from.
type staying struct {
	*Node
	now time.Duration
}

func newStaying(rec Record) *staying {
	s := &staying{Node: NewNode("a-0", nil, 1)}
	s.step(Fetched{Record: &rec})
	s.step(Staged{IDs: []ID{"g1", "g2"}})
	s.step(Applied{ID: "g2"})
	s.step(Process{Binaries: Binaries{{Image: "minio", Checksum: "sum"}}})
	s.step(Process{Binaries: Binaries{{Image: "minio", Checksum: "sum"}}})
	return s
}

func (s *staying) step(e Event) (written []Record) {
	s.now += time.Millisecond
	for _, effect := range s.Step(s.now, e) {
		if w, isWrite := effect.(Write); isWrite {
			written = append(written, w.Record)
		}
	}
	return written
}

// hear has the other members answer twice, since a leader polls once more before it opens a round.
func (s *staying) hear(leaving Report) (written []Record) {
	stays := leaving
	stays.Proves = false
	for range 2 {
		written = slices.Concat(written,
			s.step(Received{Message{From: "a-1", Record: *s.rec, Report: stays, Answers: s.talk.poll}}),
			s.step(Received{Message{From: "b-0", Record: *s.rec, Report: leaving, Answers: s.talk.poll}}))
	}
	return written
}

func removal() Record {
	both := ref(1, "sum", poolA, poolB)
	return Record{UID: "u", Revision: 5, Committed: both, Verified: both, Proposed: ref(2, "", poolA)}
}

func TestNoRoundOpensForAPodThatCannotSearch(t *testing.T) {
	s := newStaying(removal())
	if written := s.hear(Report{Applied: "g2", Binary: "sum"}); written != nil || !strings.HasPrefix(s.Status().Problem, "b-0 ") {
		t.Fatalf("wrote %+v, and the problem is %q", written, s.Status().Problem)
	}
	if written := s.hear(Report{Applied: "g2", Binary: "sum", Proves: true}); len(written) != 1 || written[0].Round == nil {
		t.Fatalf("with a pod that can, wrote %+v", written)
	}
}

func TestAPlainVoteDropsNoPool(t *testing.T) {
	rec := removal()
	rec.Round = &Round{Number: 1, Target: *ref(2, "sum", poolA), Coordinator: "a-0"}
	s := newStaying(rec)
	if written := s.hear(Report{Vote: rec.open()}); written != nil {
		t.Fatalf("wrote %+v", written)
	}
	if written := s.hear(Report{Vote: rec.open(), Proves: true}); len(written) != 1 || written[0].Last.Outcome != Committed {
		t.Fatalf("after a vote with proof, wrote %+v", written)
	}
}

func TestAMessageOfTheFirstReleaseProvesNothing(t *testing.T) {
	golden, err := os.ReadFile("testdata/formats/message.v1.without-proof.json")
	if err != nil {
		t.Fatal(err)
	}
	got, err := DecodeMessage(golden)
	if err != nil || got.Report.Proves || got.Report.Vote != fullMessage().Report.Vote {
		t.Errorf("it is read as %+v, %v", got.Report, err)
	}
}
