package agent

import (
	"context"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// hungTicks is a minute of housekeeping. Ticks are counted and not time, since a process that was frozen or starved has not hung.
const hungTicks = 60

// watchLoop calls hung once the loop has stood still for hungTicks. A hung agent holds up every round and
// catch-up of its tenant, and a probe cannot end it without taking MinIO out of its Service.
func watchLoop(ctx context.Context, ticks <-chan time.Time, turns *atomic.Uint64, hung func()) {
	var seen uint64
	for still := 0; still < hungTicks; still++ {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if now := turns.Load(); now != seen {
			seen, still = now, -1
		}
	}
	hung()
}

// endWithStacks leaves the cause in the log. Stacks show addresses, and no text.
func endWithStacks() {
	debug.SetTraceback("all")
	panic("the agent's loop hangs")
}
