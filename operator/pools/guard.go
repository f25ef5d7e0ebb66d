package pools

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"lockstep.local/lockstep/operator/servers"
)

// guard cancels a drain that the operator has not cleared, before that reaches
// the objects of clients. A pass would come a minute too late for one that is
// begun with mc. The same cancel ends the start with which the operator closes a pool.
type guard struct {
	pod    types.UID
	cancel context.CancelFunc
	ended  <-chan error

	mu sync.Mutex
	// runs says that the steps are those of a drain that runs. One that was cancelled goes on tracing for a moment.
	runs           bool
	fired, stopped bool
}

func newGuard(ctx context.Context, drain servers.Drain, wake func()) *guard {
	ctx, cancel := context.WithCancel(ctx)
	g := &guard{pod: drain.Pod, cancel: cancel}
	g.ended = drain.WatchDrain(ctx, drain.Pool, func(pastSystem bool) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !g.runs && !g.stopped {
			runs, err := drain.Runs(ctx)
			g.runs = runs || err != nil
		}
		if g.stopped || !g.runs || !pastSystem {
			return !g.stopped
		}
		g.fired = true
		err := drain.Cancel(ctx)
		if err != nil {
			logr.FromContextOrDiscard(ctx).Info("cannot cancel a drain that has not been checked", "error", err.Error())
		}
		wake()
		return false
	})
	return g
}

// state waits for a cancel that is under way, so a drain that MinIO has shown as cancelled is known to be the guard's doing.
func (g *guard) state() (watching, fired bool) {
	if g == nil {
		return false, false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.fired && len(g.ended) == 0, g.fired
}

// stop returns once the guard will cancel nothing more.
func (g *guard) stop() {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopped = true
	g.cancel()
}
