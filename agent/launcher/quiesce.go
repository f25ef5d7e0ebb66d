package launcher

import (
	"context"
	"errors"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/port"
)

// quiesce lets the requests in flight finish before a stop, while new clients wait.
//
// The zero value has not begun, and its channels never fire.
type quiesce struct {
	cancel context.CancelFunc
	// outcome delivers nil if no request is left, and is nil once it has delivered.
	outcome <-chan error
	// expires lets clients in again if no stop follows.
	expires <-chan time.Time
}

func (q *quiesce) begun() bool { return q.cancel != nil }

// interrupt returns once the requests that are left have been cut off.
func (q *quiesce) interrupt() {
	if q.outcome != nil {
		q.cancel()
		<-q.outcome
		q.outcome = nil
	}
}

func (r *runner) beginQuiesce(order control.Quiesce) {
	r.endQuiesce()
	p := r.process
	if p == nil || p.handover == nil {
		return
	}
	r.log.Info("holding new clients, and letting requests finish")
	ctx, cancel := context.WithTimeout(p.wanted, order.Limit)
	outcome := make(chan error, 1)
	r.quiesce = quiesce{cancel: cancel, outcome: outcome, expires: time.After(r.timing.maxQuiesce)}
	if !order.AllPeers {
		// A peer that is taken for a client must not be cut off in the middle of a write.
		outcome <- errors.Join(errors.New("the address of a peer is not known"), r.port.Hold(order.Peers))
		return
	}
	go func() {
		err := p.handover.Finish(ctx, order.Peers, p.busy)
		if err != nil && !errors.Is(err, port.ErrOthers) {
			err = errors.Join(err, p.handover.Cut(order.Peers))
		}
		outcome <- err
	}()
}

func (r *runner) onQuiesced(err error) {
	r.quiesce.outcome, r.state.Quiesced = nil, err == nil
	if err != nil {
		r.log.Info("requests may be in flight at the stop", "because", err)
	}
}

func (r *runner) endQuiesce() {
	if r.quiesce.begun() {
		r.quiesce.interrupt()
		r.quiesce.cancel()
	}
	r.quiesce, r.state.Quiesced = quiesce{}, false
}
