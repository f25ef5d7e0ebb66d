package pools

import (
	"context"
	"time"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
)

const (
	// A drain that came to nothing is tried again after firstRetry, then ever more slowly.
	firstRetry     = 5 * time.Second
	longestRetry   = 10 * time.Minute
	retriesToStall = 4
)

// Memory holds what goes on between passes. Without it no drain counts as
// cleared, so losing it stops a drain until the checks have passed again.
type Memory struct{ removals map[string]*removal }

// removal is the Memory of one pool.
type removal struct {
	guard      *guard
	inspection *inspection
	// start is the call that starts a drain, until a pass has seen it end. moves says that it is to move clients' objects.
	start     *job
	stopStart context.CancelFunc
	moves     bool

	// tries counts the starts that came to nothing. cause says why the last did, and ended is how it shows in status.
	tries int
	next  time.Time
	cause string
	ended v2.DrainState
	// closings counts the starts whose only purpose was to close the pool.
	closings int

	// queued is the buckets that the running drain works through. moved is its count of objects, which last changed at movedAt.
	queued  []servers.Bucket
	moved   int64
	movedAt time.Time
}

func (m *Memory) of(pool string) *removal {
	if m.removals == nil {
		m.removals = map[string]*removal{}
	}
	if m.removals[pool] == nil {
		m.removals[pool] = &removal{}
	}
	return m.removals[pool]
}

// Stop ends all calls to MinIO, and keeps the back-offs.
func (m *Memory) Stop() {
	for _, r := range m.removals {
		r.stopWatching()
		if r.start != nil {
			r.stopStart()
		}
	}
}

func (r *removal) stopWatching() {
	r.dropGuard()
	r.dropInspection()
}

func (r *removal) dropGuard() {
	r.guard.stop()
	r.guard = nil
}

func (r *removal) dropInspection() {
	if r.inspection != nil {
		r.inspection.revoke()
		r.inspection.cancel()
		r.inspection = nil
	}
}

// backOff notes a try that came to nothing.
func (r *removal) backOff(now time.Time, ended v2.DrainState, cause string) {
	r.inspection.revoke()
	r.next, r.ended, r.cause = now.Add(min(firstRetry<<min(r.tries, 10), longestRetry)), ended, cause
	r.tries++
}

func (r *removal) forgetTries() {
	r.tries, r.closings, r.next, r.cause, r.ended = 0, 0, time.Time{}, "", ""
}
