package agent

import (
	"context"
	"time"
)

// patience is how a check is repeated. The delay is a share of the wait so far,
// so a quick success is seen quickly and a long wait costs little.
type patience struct {
	minDelay, maxDelay time.Duration
	share              int
	// complainAfter keeps what fixes itself in a moment out of the pod's status.
	complainAfter time.Duration
}

// retry runs check off the loop until it passes or ctx ends. passed and complain run on the loop.
func (a *agent) retry(ctx context.Context, p patience, check func() error, passed func(), complain func(error)) {
	go func() {
		for began := time.Now(); ; {
			err := check()
			if err == nil {
				a.post(ctx, passed)
				return
			}
			if time.Since(began) > p.complainAfter {
				a.post(ctx, func() { complain(err) })
			}
			if !sleep(ctx, min(max(time.Since(began)/time.Duration(p.share), p.minDelay), p.maxDelay)) {
				return
			}
		}
	}()
}
