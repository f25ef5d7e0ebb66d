package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"
)

// Fault is a way in which an answer can be wrong.
type Fault string

// Each of these fails a test.
const (
	OldContent    Fault = "old content"
	Returned      Fault = "a deleted key has returned"
	NotFound      Fault = "not found, though stored"
	NotListed     Fault = "missing from a listing"
	ListedTwice   Fault = "listed twice"
	LostVersion   Fault = "a version is missing"
	WrongTags     Fault = "lost or old tags"
	WrongMetadata Fault = "lost or changed metadata"
	Corrupt       Fault = "content that nobody wrote"
)

// Violation is the first answer about a key or version that no order of its requests explains.
type Violation struct {
	Fault Fault
	// History names the key, and shows the requests around that answer.
	History string
}

// Violations is the error of a history that a store without faults cannot give.
type Violations []Violation

// Error counts the violations of each kind, and shows the first two.
func (all Violations) Error() string {
	histories := map[Fault][]string{}
	for _, v := range all {
		histories[v.Fault] = append(histories[v.Fault], v.History)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "the history of %d keys or versions is wrong", len(all))
	for _, fault := range slices.Sorted(maps.Keys(histories)) {
		of := histories[fault]
		fmt.Fprintf(&text, "\n%d x %s, such as\n%s", len(of), fault, strings.Join(of[:min(2, len(of))], "\n"))
	}
	return text.String()
}

// explain blames the read that ended first among those outside the longest valid order.
func explain(operations []operation, bounded []porcupine.Operation, info porcupine.LinearizationInfo) Violation {
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	var before state
	for _, i := range longest {
		before, _ = before.step(bounded[i].Input.(operation))
	}
	var wrong operation
	for i, b := range bounded {
		if o := b.Input.(operation); o.reads() && !slices.Contains(longest, i) && (wrong.key == nil || o.end.Before(wrong.end)) {
			wrong = o
		}
	}
	return Violation{Fault: classify(before, wrong), History: excerpt(operations, wrong)}
}

func classify(before state, wrong operation) Fault {
	switch {
	case wrong.damage != "":
		return wrong.damage
	case wrong.content == absent && wrong.version != 0:
		return LostVersion
	case wrong.content == absent && wrong.verb == list:
		return NotListed
	case wrong.content == absent:
		return NotFound
	case before.content == absent:
		return Returned
	case wrong.content != before.content:
		return OldContent
	}
	return WrongTags
}

const writesShown, neighbours = 3, 2

// excerpt shows the last writes before the wrong answer, the requests next to it, and the last of all.
func excerpt(operations []operation, wrong operation) string {
	operations = slices.SortedStableFunc(slices.Values(operations), func(a, b operation) int { return a.call.Compare(b.call) })
	at, writes := slices.IndexFunc(operations, func(o operation) bool { return o.verb == wrong.verb && o.call.Equal(wrong.call) }), 0
	var lines []string
	for i, o := range slices.Backward(operations) {
		earlierWrite := i < at && !o.reads() && o.outcome != unsent
		if earlierWrite {
			writes++
		}
		switch {
		case i == at:
			lines = append(lines, fmt.Sprintf("  > %v", o))
		case earlierWrite && writes <= writesShown, i >= at-neighbours && i <= at+neighbours, i == len(operations)-1:
			lines = append(lines, fmt.Sprintf("    %v", o))
		case lines[len(lines)-1] != "    ...":
			lines = append(lines, "    ...")
		}
	}
	slices.Reverse(lines)
	return fmt.Sprintf("  %v\n%s", wrong.register, strings.Join(lines, "\n"))
}

// lastWrites shows what came before a read that failed.
func lastWrites(history []operation, r register) (text string) {
	writes := slices.DeleteFunc(history, func(o operation) bool { return o.register != r || o.reads() || o.outcome == unsent })
	for _, o := range writes[max(0, len(writes)-writesShown):] {
		text += fmt.Sprintf("\n    %v", o)
	}
	return text
}

func (o operation) String() string {
	took := "in flight"
	if !o.end.IsZero() {
		took = fmt.Sprintf("%.3f s", o.end.Sub(o.call).Seconds())
	}
	var details []string
	switch {
	case o.content != absent:
		details = append(details, fmt.Sprintf("content %d", o.content))
	case o.reads():
		details = append(details, "absent")
	}
	switch {
	case o.tag > 0:
		details = append(details, fmt.Sprintf("tag %d", o.tag))
	case o.tag == absent && o.content != absent:
		details = append(details, "no tag")
	}
	if note := cmp.Or(string(o.damage), map[outcome]string{unknown: "not acknowledged", unsent: "never sent"}[o.outcome]); note != "" {
		details = append(details, note)
	}
	return fmt.Sprintf("%s %9s  %-6s %s", o.call.Format("15:04:05.000"), took, o.verb, strings.Join(details, ", "))
}
