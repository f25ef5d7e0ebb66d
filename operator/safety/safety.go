// Package safety says when a tenant may be disturbed. Its table lists each
// disruption with the named checks that it waits for. A check is a pure function
// of the Facts, and one that cannot get its answer holds the disruption back.
package safety

import (
	"cmp"
	"fmt"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/status"
)

// Verdict is what a check makes of the facts.
type Verdict int

// Only Yes lets a disruption go on. The zero Verdict is Unknown, so that a fact that nobody filled in waits.
const (
	Unknown Verdict = iota
	Yes
	// No may pass by itself.
	No
	// Refused needs the user.
	Refused
	// Unsurveyed is Unknown for want of Facts.Survey, which costs calls and so is taken only when a check needs it.
	Unsurveyed
)

// Answer is a Verdict and, unless that is Yes, its cause.
type Answer struct {
	Verdict Verdict
	Why     string
	// Reason, if set, is the reason that the tenant's status should give.
	Reason string
	// Audit, if set, is an erasure set whose audit would help. Whoever asks should take it a step further.
	Audit *minio.Set
}

// Passed is the Answer of a check that has no objection.
var Passed = Answer{Verdict: Yes}

// Unless answers No for that cause, or Yes if it is "".
func Unless(why string) Answer { return waitIf(why != "", why) }

// onlyIf returns the answer if the check objects, and otherwise Passed.
func (a Answer) onlyIf(objects bool) Answer {
	if objects {
		return a
	}
	return Passed
}

func waitIf(objects bool, why string) Answer { return Answer{Verdict: No, Why: why}.onlyIf(objects) }

func unknownIf(objects bool, why string) Answer {
	return Answer{Verdict: Unknown, Why: why}.onlyIf(objects)
}

func refuseIf(objects bool, why string) Answer {
	return Answer{Verdict: Refused, Why: why}.onlyIf(objects)
}

// Finding is nil for Yes, and stalls for Refused. reason stands in if the answer names none.
func (a Answer) Finding(reason string) *status.Finding {
	if a.Verdict == Yes {
		return nil
	}
	return &status.Finding{Reason: cmp.Or(a.Reason, reason), Message: a.Why, Stalled: a.Verdict == Refused}
}

// Check is a named condition for a disruption.
type Check struct {
	Name string
	// Requires is the check's line in the manual.
	Requires string
	Ask      func(Facts) Answer
}

// Disruption is something that Lockstep does or allows only behind checks.
type Disruption struct {
	// Title is its heading in the manual.
	Title  string
	Checks []Check
}

// Objection is the Answer of the check that holds a disruption back.
type Objection struct {
	Check string
	Answer
}

// Objection asks the checks in order, and returns the first that does not answer Yes, or nil.
func (d Disruption) Objection(f Facts) *Objection {
	for _, check := range d.Checks {
		answer := check.Ask(f)
		if answer.Verdict != Yes {
			return &Objection{check.Name, answer}
		}
	}
	return nil
}

// About says that the subject, such as "pod a-0", waits for this.
func (o *Objection) About(subject string) string {
	return fmt.Sprintf("%s is next, held by check %s: %s", subject, o.Check, o.Why)
}
