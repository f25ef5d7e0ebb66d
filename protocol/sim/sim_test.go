package sim

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	schedules = flag.Uint64("schedules", enough, "how many schedules TestSchedules plays")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule")
	detail    = flag.Int("detail", int(Steps), "how much TestReplay shows, from 0 to 3")
	failures  = flag.Int("failures", 1, "how many failing schedules end TestSchedules")
)

const (
	// enough schedules reach every Milestone.
	enough    = 10_000
	traceTail = 40
)

func report(seed uint64) string {
	r := Replay(seed, Steps)
	return fmt.Sprintf("seed %d: %v\n%s\nreplay: go test ./protocol/sim -run TestReplay -v -seed %d -detail 2",
		seed, r.Violation, strings.Join(r.Trace[max(0, len(r.Trace)-traceTail):], "\n"), seed)
}

// TestSchedules also shows that the schedules reach the states that matter.
func TestSchedules(t *testing.T) {
	// The live heap is tiny, so by default the collector would run all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	var reached Counts
	began, steps, failed := time.Now(), 0, 0
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		r := Run(seed)
		if r.Violation != nil {
			t.Error(report(seed))
			if failed++; failed >= *failures {
				return
			}
		}
		steps += r.Steps
		if played := seed - *firstSeed + 1; played%(5*enough) == 0 {
			t.Logf("%d so far, in %s", played, time.Since(began).Round(time.Second))
		}
		for m, n := range r.Reached {
			reached[m] += min(n, 1)
		}
	}
	t.Logf("%d schedules, %d steps, %s", *schedules, steps, time.Since(began).Round(time.Millisecond))
	for m, n := range reached {
		t.Logf("%8d  %s", n, Milestone(m))
		if n == 0 && *schedules >= enough {
			t.Errorf("no schedule reaches %q", Milestone(m))
		}
	}
}

func TestReplay(t *testing.T) {
	r := Replay(*firstSeed, Detail(*detail))
	t.Log("\n" + strings.Join(r.Trace, "\n"))
	if r.Violation != nil {
		t.Fatal(r.Violation)
	}
}

func TestSeedDecidesEverything(t *testing.T) {
	var previous []string
	for seed := uint64(1); seed <= 20; seed++ {
		quiet, first, second := Run(seed), Replay(seed, Everything), Replay(seed, Everything)
		if !slices.Equal(first.Trace, second.Trace) {
			t.Errorf("seed %d: two replays differ", seed)
		}
		if quiet.Steps != first.Steps || quiet.Reached != first.Reached {
			t.Errorf("seed %d: tracing changes the run: %d steps, then %d", seed, quiet.Steps, first.Steps)
		}
		if slices.Equal(first.Trace, previous) {
			t.Errorf("seed %d plays the same as the one before", seed)
		}
		previous = first.Trace
	}
}
