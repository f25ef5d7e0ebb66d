package publish

import (
	"context"
	"fmt"

	"lockstep.local/lockstep/protocol"
)

// LockFor takes the lock under which a pod may be deleted (rule 6). Its
// compare-and-swap also proves that no round has opened since the record was read.
func (p *Publisher) LockFor(ctx context.Context, pod protocol.Replacement) error {
	held, ok := p.Record.LockFor(pod)
	if !ok {
		return fmt.Errorf("the record allows no lock for pod %s", pod.Pod)
	}
	return p.swap(ctx, held)
}

// Unlock gives that lock back.
func (p *Publisher) Unlock(ctx context.Context) error {
	released := p.Record.Next()
	released.Replacing = nil
	return p.swap(ctx, released)
}
