//go:build integration && long

package integration

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
)

// pauseSteps divide a pause. Each ends when the last server has logged its line.
var pauseSteps = []struct {
	name, line string
	// barrier marks time that goes to votes, the record and gossip.
	barrier bool
}{
	{"requests finish", "stopping MinIO", false},
	{"MinIO stops", "stopped MinIO", false},
	{"votes, commit, outcome", "started MinIO", true},
	{"MinIO comes to listen", "MinIO listens, and waits for its peers", false},
	{"the release reaches all", "MinIO goes on", true},
	{"MinIO joins its peers", "MinIO is open to clients", false},
}

// heldLine begins a pause.
const heldLine = "holding new clients, and letting requests finish"

var logLine = regexp.MustCompile(`time=(\S+) level=\w+ msg="([^"]+)"`)

// pausePhases returns the seconds of each of the pauseSteps, or nil if this release has had no round since then.
func pausePhases(t testing.TB, tn *lab.Tenant, since time.Time) (seconds []float64) {
	logged := map[string][]time.Time{}
	for _, match := range logLine.FindAllStringSubmatch(tn.Logs("*", "*"), -1) {
		if at, err := time.Parse(time.RFC3339, match[1]); err == nil && at.After(since) {
			logged[match[2]] = append(logged[match[2]], at)
		}
	}
	if logged[heldLine] == nil {
		return nil
	}
	stopped := slices.MinFunc(logged[pauseSteps[0].line], time.Time.Compare)
	from := slices.MinFunc(logged[heldLine], time.Time.Compare)
	for _, step := range pauseSteps {
		// The first server of the relay also goes on once before it is stopped.
		logged[step.line] = slices.DeleteFunc(logged[step.line], stopped.After)
		lab.Must(t, lab.Equal("servers that logged "+step.line, len(logged[step.line]), len(tn.PodNames())))
		until := slices.MaxFunc(logged[step.line], time.Time.Compare)
		seconds, from = append(seconds, until.Sub(from).Seconds()), until
	}
	return seconds
}

// sample is one restart.
type sample struct {
	spans  map[load.Habit]load.Span
	phases []float64
}

// series is the restarts of one kind.
type series struct {
	name    string
	samples []sample
}

func seriesOf(who string, edits []timedEdit) (all []*series) {
	for _, edit := range edits {
		name := who
		if len(edits) > 1 {
			name += ", " + edit.name
		}
		all = append(all, &series{name: name})
	}
	return all
}

func (s *series) medianPause() float64 { return median(s.each(load.Fresh, pause)) }

func failures(s load.Span) float64 { return float64(len(s.Failed())) }
func window(s load.Span) float64   { return s.Window().Seconds() }
func pause(s load.Span) float64    { return s.Pause().Seconds() }
func slowest(s load.Span) float64  { return s.Slowest().Seconds() }

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (s *series) each(habit load.Habit, figure func(load.Span) float64) (values []float64) {
	for _, one := range s.samples {
		values = append(values, figure(one.spans[habit]))
	}
	return values
}

// median is the restart with the median pause.
func (s *series) median() load.Panel {
	sorted := slices.SortedFunc(slices.Values(s.samples), func(a, b sample) int {
		x, y := a.spans[load.Fresh], b.spans[load.Fresh]
		return cmp.Compare(x.Pause(), y.Pause())
	})
	return load.Panel{Title: s.name, Span: sorted[len(sorted)/2].spans[load.Fresh]}
}

func (s *series) describe(habits []load.Habit) string {
	var text strings.Builder
	pauses := s.each(load.Fresh, pause)
	fmt.Fprintf(&text, "%s: %d restarts; no write for %.2f s, worst %.2f s", s.name, len(s.samples), median(pauses), slices.Max(pauses))
	for _, habit := range habits {
		windows, slow := s.each(habit, window), s.each(habit, slowest)
		fmt.Fprintf(&text, "\n%-28s %4.0f of %5.0f failed; window %.2f s, worst %.2f s; slowest request %.2f s, worst %.2f s",
			habit, sum(s.each(habit, failures)), sum(s.each(habit, func(s load.Span) float64 { return float64(len(s)) })),
			median(windows), slices.Max(windows), median(slow), slices.Max(slow))
		if i := slices.IndexFunc(s.each(habit, failures), func(n float64) bool { return n > 0 }); i >= 0 {
			fmt.Fprintf(&text, "\n    first: %v", s.samples[i].spans[habit].Failed()[0].Err)
		}
	}
	if s.samples[0].phases == nil {
		return text.String()
	}
	var barrier, whole float64
	for i, step := range pauseSteps {
		var seconds []float64
		for _, one := range s.samples {
			seconds = append(seconds, one.phases[i])
		}
		fmt.Fprintf(&text, "\n%-28s %.3f s, worst %.3f s", step.name, median(seconds), slices.Max(seconds))
		if whole += sum(seconds); step.barrier {
			barrier += sum(seconds)
		}
	}
	fmt.Fprintf(&text, "\nvotes, the record and gossip take %.1f%% of the pause", 100*barrier/whole)
	return text.String()
}
