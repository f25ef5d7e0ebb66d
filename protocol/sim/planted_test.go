package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// plantedBug is a textual change to a copy of one file of the protocol. BUG in
// its new text is a condition that is true while this bug is switched on.
type plantedBug struct {
	name, file string
	old, new   string
	caughtBy   []Invariant
}

func by(invariants ...Invariant) []Invariant { return invariants }

// split is a wrong generation that runs. Which check sees it first depends on the peers.
var split = by(OneGeneration, BootFromRecord)

var plantedBugs = []plantedBug{
	{"rule1-start-in-open-round", "server.go",
		"case rec.Round != nil:", `case rec.Round != nil && !(BUG && s.Running == "" && s.startedAt == 0):`, split},
	{"rule1-round-not-saved", "node.go",
		"n.emit(Save{rec})", "if rec.Round == nil || !BUG { n.emit(Save{rec}) }", by(NoHarm)},
	{"rule1-first-record-from-a-cache", "store.go",
		"case n.rec == nil || rec.UID != n.rec.UID:", "case n.rec == nil && BUG:\nn.adopt(rec)\ncase n.rec == nil || rec.UID != n.rec.UID:", split},
	{"rule1-vote-before-the-launcher-confirms", "round.go",
		"s.settled && s.Running", "(s.settled || BUG) && s.Running", split},
	{"rule2-open-what-the-secret-holds", "lead.go",
		"target := rec.Pending()", "target := rec.Pending()\n" +
			"if k := len(n.staged); BUG && target != nil && k > 0 && n.applied == n.staged[k-1] && rec.Failed == nil && (rec.Committed == nil || rec.Committed.ID != n.staged[k-1]) { mounted := *target; mounted.ID = n.staged[k-1]; target = &mounted }", by(OnlyProposed)},
	{"rule3-absence-read-before-open", "round.go",
		"if n.mayVote() {\n\t\tr.count(n.self)", "for _, pod := range open.LeftOut { if BUG { r.count(pod) } }\nif n.mayVote() {\nr.count(n.self)", split},
	{"rule3-left-out-without-quorum", "pools.go",
		"p.SetSize-lost[set] < p.WriteQuorum()", "p.SetSize-lost[set] < p.WriteQuorum() && !BUG", by(QuorumKept)},
	{"rule3-left-out-of-a-pool-change", "absence.go",
		"return committed.Pools.SameList(target.Pools) &&", "return (BUG || committed.Pools.SameList(target.Pools)) &&", by(QuorumKept)},
	{"rule4-vote-without-uid", "round.go",
		"m.Report.Vote == n.rec.open()", "m.Report.Vote == n.rec.open() || (BUG && m.Report.Vote.Number == n.rec.Round.Number)", split},
	{"rule4-new-record-stops-minio", "server.go",
		"case rec.Committed == nil:", "case rec.Committed == nil && BUG && s.Running != \"\":\nn.stop(false)\ncase rec.Committed == nil:", by(NoHarm)},
	{"rule4-former-pods-do-not-vote", "record.go",
		"members := slices.Concat(", "if BUG { r.Former = nil }\nmembers := slices.Concat(", by(AppliedFirst, OneGeneration)},
	{"rule5-revert-a-pool-change", "record.go",
		"r.Verified.Pools.SameList(r.Committed.Pools) &&", "(BUG || r.Verified.Pools.SameList(r.Committed.Pools)) &&", by(SafeRevert)},
	{"rule5-revert-a-binary", "record.go",
		"&& r.Verified.sameBinary(*r.Committed)", "&& (BUG || r.Verified.sameBinary(*r.Committed))", by(SafeRevert)},
	{"rule5-revert-after-one-exit", "server.go",
		"n.server.exits < FatalExits", "(n.server.exits < FatalExits && !(BUG && n.server.exits > 0))", by(SafeRevert)},
	{"rule5-retry-what-failed", "record.go",
		"&& !r.HasFailed(r.Proposed)", "&& (BUG || !r.HasFailed(r.Proposed))", by(SafeRevert)},
	{"rule6-open-during-a-replacement", "record.go",
		"r.Paused || r.Replacing != nil", "r.Paused || (r.Replacing != nil && !BUG)", by(HoldsHold)},
	{"rule6-hold-taken-in-a-round", "record.go",
		"if r.Round != nil || r.Replacing != nil", "if (r.Round != nil && !BUG) || r.Replacing != nil", by(HoldsHold)},
	{"rule8-binary-by-tag", "binaries.go",
		`(ref.Binary == "" || b.Checksum`, `(BUG || ref.Binary == "" || b.Checksum`, split},
	{"rule10-vote-without-a-search", "round.go",
		"(n.round.proof.empty || !n.drops(n.self))", "(BUG || n.round.proof.empty || !n.drops(n.self))", by(DataStays)},
	{"rule10-search-before-the-stop", "proof.go",
		"&& n.stopped() {", "&& (BUG || n.stopped()) {", by(DataStays)},
	{"rule10-former-pods-need-no-proof", "proof.go",
		"return slices.Contains(rec.Former, pod)", "return !BUG && slices.Contains(rec.Former, pod)", by(DataStays)},
	{"open-before-all-applied", "lead.go",
		"if !allApplied ||", "if !(allApplied || BUG) ||", by(AppliedFirst)},
	{"open-within-a-burst", "lead.go",
		"if now < l.burstUntil {", "if now < l.burstUntil && !BUG {", by(Once)},
	{"no-back-off", "lead.go",
		"at = max(at, n.lead.endedAt+rec.Last.backoff())", "if !BUG { at = max(at, n.lead.endedAt+rec.Last.backoff()) }", by(BacksOff)},
	{"no-release-without-coordinator", "start.go",
		"n.due(s.frozenAt+StartWait)", "(!BUG && n.due(s.frozenAt+StartWait))", by(AlwaysThawed)},
	{"open-before-minio-has-loaded", "talk.go",
		"!n.preparing()", "(BUG || !n.preparing())", by(StartsAhead)},
	{"stop-before-peers-have-quiesced", "quiesce.go",
		"return !d.begun || d.all", "return !d.begun || d.all || (BUG && d.own)", by(StopTogether)},
	{"stop-without-a-freeze", "quiesce.go",
		"&& s.Freezes {", "&& s.Freezes && !BUG {", by(StopTogether)},
	{"no-wait-for-a-dial-that-was-refused", "start.go",
		"s.refused || !keptPort", "(s.refused || !keptPort) && !BUG", by(StartTogether)},
	{"failed-write-is-not-read-back", "store.go",
		"s.stale, s.wanted = true, true", "s.stale, s.wanted, s.reading = true, true, s.reading || BUG", by(Converges)},
}

const plantedSwitch = `package protocol

import "os"

var plantedBug = os.Getenv("LOCKSTEP_PLANTED_BUG")
`

// buildWithPlantedBugs compiles this package's tests against an overlay, so no
// bug ever touches the tree. One binary holds them all, which saves a build each.
func buildWithPlantedBugs(t *testing.T) string {
	protocolDir, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]string{"planted.go": plantedSwitch}
	for _, bug := range plantedBugs {
		if _, read := sources[bug.file]; !read {
			source, err := os.ReadFile(filepath.Join(protocolDir, bug.file))
			if err != nil {
				t.Fatal(err)
			}
			sources[bug.file] = string(source)
		}
		if n := strings.Count(sources[bug.file], bug.old); n != 1 {
			t.Fatalf("%s no longer applies: %s has %q %d times", bug.name, bug.file, bug.old, n)
		}
		mutated := strings.ReplaceAll(bug.new, "BUG", fmt.Sprintf("(plantedBug == %q)", bug.name))
		sources[bug.file] = strings.Replace(sources[bug.file], bug.old, mutated, 1)
	}

	dir := t.TempDir()
	write := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for name, source := range sources {
		overlay.Replace[filepath.Join(protocolDir, name)] = write(name, []byte(source))
	}
	data, err := json.Marshal(overlay)
	if err != nil {
		t.Fatal(err)
	}
	binary := filepath.Join(dir, "sim.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", write("overlay.json", data), "-o", binary, ".")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}

func TestPlantedBugsAreCaught(t *testing.T) {
	binary := buildWithPlantedBugs(t)
	play := func(bug, schedules string) ([]byte, error) {
		run := exec.CommandContext(t.Context(), binary, "-test.run", "^TestSchedules$", "-schedules", schedules)
		run.Env = append(os.Environ(), "LOCKSTEP_PLANTED_BUG="+bug)
		return run.CombinedOutput()
	}
	if out, err := play("", "200"); err != nil {
		t.Fatalf("the mutations break the protocol even when switched off: %v\n%s", err, out)
	}
	violation := regexp.MustCompile(`seed \d+: "([^"]+)".*`)
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			out, _ := play(bug.name, "10000")
			switch found := violation.FindSubmatch(out); {
			case found == nil:
				t.Errorf("not caught:\n%s", out)
			case !slices.Contains(bug.caughtBy, Invariant(found[1])):
				t.Errorf("%q should catch it, but: %s", bug.caughtBy, found[0])
			default:
				t.Logf("%s", found[0])
			}
		})
	}
}
