package agent

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"lockstep.local/lockstep/agent/kube"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// cancelInterval is short, because a server that has restarted refuses a cancel until it has resumed the drain.
const cancelInterval = 2 * time.Second

// enforceDrainLease is for a pool's first pod, whose server runs its drain. That would go on without
// the operator, which alone stops it before it undoes what clients do.
func (a *agent) enforceDrainLease(ctx context.Context, gen protocol.Generation) {
	pool := slices.IndexFunc(gen.Pools, func(p protocol.Pool) bool { return p.Pod(0) == a.Pod })
	if pool < 0 || len(gen.Pools) == 1 {
		return
	}
	leases := make(chan string)
	go func() {
		for ok := true; ok; ok = sleep(ctx, time.Second+rand.N(time.Second)) {
			// A lease that cannot be seen counts as not renewed.
			_ = a.API.WatchAnnotations(ctx, func(annotations map[string]string) {
				select {
				case leases <- annotations[names.DrainLeaseAnnotation]:
				case <-ctx.Done():
				}
			})
		}
	}()
	go whileLapsed(ctx, leases, func() bool { return a.cancelDrain(ctx, gen, pool) })
}

// whileLapsed calls cancel for as long as a lease stays unrenewed. Without any, it calls
// until cancel reports that no drain runs, since a new pod's server resumes that of the old.
func whileLapsed(ctx context.Context, leases <-chan string, cancel func() (stopped bool)) {
	for lease, due := "", time.After(names.DrainLease); ; {
		select {
		case <-ctx.Done():
			return
		case next := <-leases:
			if next != lease {
				lease, due = next, time.After(names.DrainLease)
			}
		case <-due:
			stopped := cancel()
			if !stopped || lease != "" {
				due = time.After(cancelInterval)
			}
		}
	}
}

func (a *agent) cancelDrain(ctx context.Context, gen protocol.Generation, pool int) (stopped bool) {
	asking, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	client, err := a.localClient(gen)
	if err != nil {
		return false
	}
	states, err := client.Pools(asking)
	if err != nil || pool >= len(states) {
		return minio.IsLockedOut(err)
	}
	// MinIO resumes a drain that has failed, too.
	if states[pool].Drain != minio.DrainRunning && states[pool].Drain != minio.DrainFailed {
		return true
	}
	err = client.CancelDrain(asking, states[pool].Argument)
	// The server also calls a drain failed that the operator has cancelled, and nothing was running then.
	if err == nil && states[pool].Drain == minio.DrainRunning {
		a.event(ctx, kube.Warning, "DrainUnwatched", "The drain of pool "+gen.Pools[pool].Name+" is cancelled, and goes on once the operator watches it again")
	}
	return err == nil
}
