package provision

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"lockstep.local/lockstep/operator/status"
)

const (
	// rechecks is how many sound entries, and how many bad ones, one call looks at again. So what an idle tenant costs does not grow with its lists.
	rechecks = 10
	// slice is how long one call keeps the tenant's worker from its other steps.
	slice = 2 * time.Second
	// Provisioning is the reason while a long list is being worked through.
	Provisioning = "Provisioning"
)

// Sweep remembers what MinIO was last found to have of each entry of one list. Losing it costs a look at every entry.
type Sweep[T any] struct {
	known map[string]*checked[T]
	// looks counts the checks so far, and so orders them.
	looks int
}

type checked[T any] struct {
	entry T
	name  string
	// look is 0 until the entry has been checked as it is.
	look          int
	fault, remark string
}

// keep checks the entries that are new or doubted, and then those that were checked longest ago. A bad entry costs
// no other. It gives up only on a server that fails, which would fail the rest too. It returns each entry's remark.
func (s *Sweep[T]) keep(clock func() time.Time, entries []T, name func(T) string, doubted func(T) bool, keep func(T) (remark string, _ error)) (remarks []string, _ error) {
	all := s.take(entries, name)
	due := slices.DeleteFunc(slices.Clone(all), func(c *checked[T]) bool { return c.look != 0 })
	fresh := len(due)
	for _, bad := range []bool{true, false} {
		old := slices.DeleteFunc(slices.Clone(all), func(c *checked[T]) bool { return c.look == 0 || bad != (c.fault != "" || doubted(c.entry)) })
		slices.SortFunc(old, func(a, b *checked[T]) int { return a.look - b.look })
		due = append(due, old[:min(len(old), rechecks)]...)
	}
	began := clock()
	for i, c := range due {
		if i > 0 && clock().Sub(began) > slice {
			if i < fresh {
				return nil, status.Wait(Provisioning, fmt.Sprintf("%s is next, with %d of %d entries to go", c.name, fresh-i, len(all)))
			}
			break
		}
		remark, err := keep(c.entry)
		switch {
		case err == nil:
			c.fault = ""
		case isFault(err):
			c.fault = err.Error()
		case isRefusal(err):
			c.fault = "MinIO refuses: " + err.Error()
		default:
			c.look = 0
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		s.looks++
		c.look, c.remark = s.looks, remark
	}
	var faults []string
	for _, c := range all {
		if c.fault != "" {
			faults = append(faults, c.name+": "+c.fault)
		}
		if c.remark != "" {
			remarks = append(remarks, c.remark)
		}
	}
	if faults != nil {
		return remarks, status.Stall(Refused, strings.Join(faults, "; "))
	}
	return remarks, nil
}

// take returns what is known of each entry, and forgets those that have gone or changed.
func (s *Sweep[T]) take(entries []T, name func(T) string) (all []*checked[T]) {
	before := s.known
	s.known = map[string]*checked[T]{}
	for _, entry := range entries {
		key := name(entry)
		for s.known[key] != nil {
			key += " again"
		}
		c := before[key]
		if c == nil || !reflect.DeepEqual(c.entry, entry) {
			c = &checked[T]{entry: entry, name: name(entry)}
		}
		s.known[key], all = c, append(all, c)
	}
	return all
}

// Retry has the next call look at every bad entry, since its cause may be gone.
func (s *Sweep[T]) Retry() {
	for _, c := range s.known {
		if c.fault != "" {
			c.look = 0
		}
	}
}

func never[T any](T) bool { return false }
