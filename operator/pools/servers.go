package pools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Admin is one MinIO server's admin API.
type Admin interface {
	Pools(ctx context.Context) ([]minio.PoolState, error)
	StartDrain(ctx context.Context, argument string) error
	CancelDrain(ctx context.Context, argument string) error
	Storage(ctx context.Context) (minio.Storage, error)
	StoredBytes(ctx context.Context) (uint64, error)
}

const (
	askTimeout = 3 * time.Second
	// Starting a drain first heals every bucket.
	commandTimeout = 30 * time.Second
	parallelAsks   = 16
)

// Servers reaches the servers of the committed generation, with its credentials.
type Servers struct {
	Committed protocol.Generation
	Pods      status.Pods
	// Dial returns a client of a pod that exists.
	Dial func(pod string) (Admin, error)
}

// Serving lists the pods that are ready and run the committed generation.
func (s Servers) Serving() []string {
	return slices.DeleteFunc(s.Committed.Pools.Members(), func(pod string) bool {
		return !s.Pods.Ready(pod) || s.Pods.Running(pod) != s.Committed.Number
	})
}

// Call runs do against one pod's server.
func (s Servers) Call(ctx context.Context, pod string, timeout time.Duration, do func(context.Context, Admin) error) error {
	if !slices.Contains(s.Serving(), pod) {
		return fmt.Errorf("%s does not serve", pod)
	}
	admin, err := s.Dial(pod)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return do(ctx, admin)
}

// view returns one server's account of the pools, in the committed order.
func (s Servers) view(ctx context.Context, pod string) (states []minio.PoolState, err error) {
	err = s.Call(ctx, pod, askTimeout, func(ctx context.Context, admin Admin) error {
		states, err = admin.Pools(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	sameName := func(state minio.PoolState, argument string) bool { return state.Argument == argument }
	if !slices.EqualFunc(states, config.PoolArguments(s.Committed.Content), sameName) {
		return nil, fmt.Errorf("%s reports another pool list than the committed one", pod)
	}
	return states, nil
}

// survey returns the state of each pool, that of a drain from the server that runs it.
func (s Servers) survey(ctx context.Context) ([]minio.PoolState, error) {
	serving := s.Serving()
	if len(serving) == 0 {
		return nil, errors.New("no server serves")
	}
	witness := serving[len(serving)-1]
	states, err := s.view(ctx, witness)
	if err != nil {
		witness = serving[0]
		if states, err = s.view(ctx, witness); err != nil {
			return nil, err
		}
	}
	for i, pool := range s.Committed.Pools {
		if states[i].Drain == minio.NotDrained || pool.Pod(0) == witness {
			continue
		}
		// A cancel makes the drain's own server call it failed; the others know better.
		if own, err := s.view(ctx, pool.Pod(0)); err == nil && (own[i].Drain != minio.DrainFailed || states[i].Drain != minio.DrainCancelled) {
			states[i] = own[i]
		}
	}
	return states, nil
}

// everyView returns every server's account of one pool. Each keeps its own
// copy, and one that missed the start of a drain still writes to the pool.
func (s Servers) everyView(ctx context.Context, pool int) ([]minio.PoolState, error) {
	members := s.Committed.Pools.Members()
	views, errs := make([]minio.PoolState, len(members)), make([]error, len(members))
	var asks errgroup.Group
	asks.SetLimit(parallelAsks)
	for i, pod := range members {
		asks.Go(func() error {
			states, err := s.view(ctx, pod)
			if errs[i] = err; err == nil {
				views[i] = states[pool]
			}
			return err
		})
	}
	if asks.Wait() == nil {
		return views, nil
	}
	var silent []string
	for i, err := range errs {
		if err != nil {
			silent = append(silent, members[i])
		}
	}
	return nil, fmt.Errorf("%s cannot be asked", status.List(silent))
}

// command starts or cancels a drain, on the server that runs it.
func (s Servers) command(ctx context.Context, pool int, do func(Admin, context.Context, string) error) error {
	return s.Call(ctx, s.Committed.Pools[pool].Pod(0), commandTimeout, func(ctx context.Context, admin Admin) error {
		return do(admin, ctx, config.PoolArguments(s.Committed.Content)[pool])
	})
}
