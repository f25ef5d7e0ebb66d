package servers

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
)

const (
	// AskTimeout is for a question that a server answers from memory.
	AskTimeout = 3 * time.Second
	// Starting a drain first heals every bucket.
	commandTimeout = 30 * time.Second
	parallelAsks   = 16
)

// view returns one server's account of the pools, in the committed order.
func (s *Servers) view(ctx context.Context, pod string) (states []minio.PoolState, err error) {
	err = s.Call(ctx, pod, AskTimeout, func(ctx context.Context, admin Admin) error {
		states, err = admin.Pools(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	sameName := func(state minio.PoolState, argument string) bool { return state.Argument == argument }
	if !slices.EqualFunc(states, config.PoolArguments(s.Generation.Content), sameName) {
		return nil, fmt.Errorf("%s reports another pool list than the committed one", pod)
	}
	return states, nil
}

// Pools returns the state of each pool, that of a drain from the server that runs it.
func (s *Servers) Pools(ctx context.Context) ([]minio.PoolState, error) {
	serving := s.Serving()
	if len(serving) == 0 {
		return nil, errors.New("no server serves")
	}
	asked := serving[len(serving)-1]
	states, err := s.view(ctx, asked)
	if err != nil {
		asked = serving[0]
		if states, err = s.view(ctx, asked); err != nil {
			return nil, err
		}
	}
	for i, pool := range s.Generation.Pools {
		if states[i].Drain == minio.NotDrained || pool.Pod(0) == asked {
			continue
		}
		// A cancel makes the drain's own server call it failed; the others know better.
		if own, err := s.view(ctx, pool.Pod(0)); err == nil && (own[i].Drain != minio.DrainFailed || states[i].Drain != minio.DrainCancelled) {
			states[i] = own[i]
		}
	}
	return states, nil
}

// EveryView returns every server's account of one pool. Each keeps its own
// copy, and one that missed the start of a drain still writes to the pool.
func (s *Servers) EveryView(ctx context.Context, pool int) ([]minio.PoolState, error) {
	members := s.Generation.Pools.Members()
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

// Command starts or cancels a drain, on the server that runs it.
func (s *Servers) Command(ctx context.Context, pool int, do func(Admin, context.Context, string) error) error {
	return s.Call(ctx, s.Generation.Pools[pool].Pod(0), commandTimeout, func(ctx context.Context, admin Admin) error {
		return do(admin, ctx, config.PoolArguments(s.Generation.Content)[pool])
	})
}
