package load

import (
	"fmt"
	"time"

	"github.com/anishathalye/porcupine"
)

// checkLimit bounds the search for an order of one register's operations.
const checkLimit = time.Minute

// state is what a register holds.
type state struct {
	content, tag int
	// deletes counts the deletes of unknown outcome that have yet to land.
	deletes int
}

// step applies an operation, and reports whether a store without faults could have answered so.
func (s state) step(o operation) (state, bool) {
	switch {
	case o.verb == put:
		s.content, s.tag = o.content, o.tag
	case o.verb == remove && o.outcome == unknown:
		s.deletes++
	case o.verb == remove:
		s.content, s.tag = absent, absent
	case o.verb == retag:
		s.tag = o.tag
	case o.damage != "":
		return s, false
	case o.content == absent && s.content != absent:
		return state{deletes: s.deletes - 1}, s.deletes > 0
	case o.content != absent:
		return s, o.content == s.content && (o.tag == unseen || o.tag == s.tag)
	}
	return s, true
}

var model = porcupine.Model{
	Init: func() any { return state{} },
	Step: func(before, input, _ any) (bool, any) {
		after, ok := before.(state).step(input.(operation))
		return ok, after
	},
}

// check returns Violations unless every register's history is linearizable, but for the quirks that it counts.
func check(history []operation, absences []Absence, limit time.Duration) (map[Quirk]int, error) {
	var registers []register
	operations := map[register][]operation{}
	for _, o := range history {
		if operations[o.register] == nil {
			registers = append(registers, o.register)
		}
		operations[o.register] = append(operations[o.register], o)
	}
	var found Violations
	met := map[Quirk]int{}
	for _, r := range registers {
		left := operations[r]
		bounded := bound(left)
		result, info := porcupine.CheckOperationsVerbose(model, bounded, limit)
		for _, q := range quirks {
			if result != porcupine.Illegal {
				break
			}
			left = q.apply(left, absences)
			bounded = bound(left)
			if result, info = porcupine.CheckOperationsVerbose(model, bounded, limit); result == porcupine.Ok {
				met[q.name]++
			}
		}
		switch result {
		case porcupine.Ok:
		case porcupine.Illegal:
			found = append(found, explain(operations[r], bounded, info))
		default:
			return met, fmt.Errorf("the check of %v, with %d operations, did not end within %v", r, len(bounded), limit)
		}
	}
	if len(found) > 0 {
		return met, found
	}
	return met, nil
}

// bound gives each operation of one register an end. A write of unknown outcome has
// none, and each that stayed open would double the search. But every put and tag is
// unique, so one that a read showed had landed by the end of that read, and one that no
// read showed may as well never have landed. Deletes are all alike, so the state counts them.
func bound(operations []operation) (bounded []porcupine.Operation) {
	var origin time.Time
	if len(operations) > 0 {
		origin = operations[0].call
	}
	for _, o := range withoutImpliedReads(operations) {
		end := o.end
		switch {
		case o.outcome == unsent:
			continue
		case o.outcome == unknown && o.verb == remove:
			end = o.call
		case o.outcome == unknown:
			var shown bool
			if end, shown = firstShown(o, operations); !shown {
				continue
			}
		}
		bounded = append(bounded, porcupine.Operation{Input: o, Call: int64(o.call.Sub(origin)), Return: int64(end.Sub(origin))})
	}
	return bounded
}

// withoutImpliedReads keeps the search small when many reads wait together. A register holds a
// content and tag for one stretch of time. If the read of them that ended first and the one
// that was sent last both meet that stretch, so does every other.
func withoutImpliedReads(operations []operation) (left []operation) {
	type view struct{ content, tag int }
	first, last := map[view]int{}, map[view]int{}
	ofObject := func(o operation) bool { return o.reads() && o.content != absent && o.damage == "" }
	for i, o := range operations {
		if !ofObject(o) {
			continue
		}
		v := view{o.content, o.tag}
		if j, seen := first[v]; !seen || o.end.Before(operations[j].end) {
			first[v] = i
		}
		if j, seen := last[v]; !seen || o.call.After(operations[j].call) {
			last[v] = i
		}
	}
	for i, o := range operations {
		if v := (view{o.content, o.tag}); !ofObject(o) || first[v] == i || last[v] == i {
			left = append(left, o)
		}
	}
	return left
}

func firstShown(write operation, operations []operation) (end time.Time, shown bool) {
	for _, o := range operations {
		shows := write.verb == put && o.content == write.content || write.verb == retag && o.tag == write.tag
		if o.reads() && shows && !o.end.Before(write.call) && (!shown || o.end.Before(end)) {
			end, shown = o.end, true
		}
	}
	return end, shown
}
