package servers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/config"
)

const (
	// AskTimeout is for a question that a server answers from memory.
	AskTimeout = 3 * time.Second
	// A cancel is saved on every pool, and told to every server.
	cancelTimeout = 30 * time.Second
	parallelAsks  = 16
)

// view returns one server's account of the pools, in the committed order.
func (s *Servers) view(ctx context.Context, pod string) ([]minio.PoolState, error) {
	states, err := Ask(ctx, s, pod, AskTimeout, Admin.Pools)
	if err != nil {
		return nil, err
	}
	sameName := func(state minio.PoolState, argument string) bool { return state.Argument == argument }
	if !slices.EqualFunc(states, config.PoolArguments(s.Generation.Content), sameName) {
		return nil, fmt.Errorf("%s reports another pool list than the committed one", pod)
	}
	return states, nil
}

// Pools returns the state of each pool, from the server that would run its drain if that answers.
func (s *Servers) Pools(ctx context.Context) ([]minio.PoolState, error) {
	pools := s.Generation.Pools
	views, errs := make([][]minio.PoolState, len(pools)), make([]error, len(pools))
	var asks sync.WaitGroup
	for i, pool := range pools {
		asks.Go(func() { views[i], errs[i] = s.view(ctx, pool.Pod(0)) })
	}
	asks.Wait()
	answered := slices.DeleteFunc(slices.Clone(views), func(view []minio.PoolState) bool { return view == nil })
	if len(answered) == 0 {
		serving := s.Serving()
		if len(serving) == 0 {
			return nil, errors.New("no server serves")
		}
		states, err := s.view(ctx, serving[len(serving)-1])
		if err != nil {
			return nil, errors.Join(errs[0], err)
		}
		return states, nil
	}
	states := slices.Clone(answered[0])
	for i, own := range views {
		if own != nil {
			states[i] = own[i]
		}
		// A cancel makes the drain's own server call it failed; the others know better.
		cancelled := slices.ContainsFunc(answered, func(view []minio.PoolState) bool { return view[i].Drain == minio.DrainCancelled })
		if states[i].Drain == minio.DrainFailed && cancelled {
			states[i].Drain = minio.DrainCancelled
		}
	}
	return states, nil
}

// Unaware returns the servers that still write to the pool, and those that do not
// say. Each keeps its own copy of the pools' states, and may have missed the start of a drain.
func (s *Servers) Unaware(ctx context.Context, pool int) (unaware, silent []string) {
	return which(s.Generation.Pools.Members(), func(pod string) (bool, error) {
		states, err := s.view(ctx, pod)
		return err == nil && states[pool].Drain == minio.NotDrained, err
	})
}

// Uploading returns those of the pods whose server is receiving an object, and those that do not say.
func (s *Servers) Uploading(ctx context.Context, pods []string) (busy, silent []string) {
	return which(pods, func(pod string) (bool, error) { return Ask(ctx, s, pod, AskTimeout, Admin.Uploading) })
}

// which asks about several pods at once.
func which(pods []string, ask func(pod string) (bool, error)) (yes, silent []string) {
	answers, errs := make([]bool, len(pods)), make([]error, len(pods))
	var asks errgroup.Group
	asks.SetLimit(parallelAsks)
	for i, pod := range pods {
		asks.Go(func() error {
			answers[i], errs[i] = ask(pod)
			return nil
		})
	}
	_ = asks.Wait()
	for i, pod := range pods {
		if errs[i] != nil {
			silent = append(silent, pod)
		} else if answers[i] {
			yes = append(yes, pod)
		}
	}
	return yes, silent
}

// Drain is the drain of one pool, on the server that runs it. It outlives the pass that made it.
type Drain struct {
	Admin
	// Pool is the place in the list, and Pod the UID of the server's pod.
	Pool int
	Pod  types.UID

	argument string
}

// Drain fails unless the pool's first server serves.
func (s *Servers) Drain(pool int) (Drain, error) {
	pod := s.Generation.Pools[pool].Pod(0)
	if !slices.Contains(s.Serving(), pod) {
		return Drain{}, fmt.Errorf("%s does not serve", pod)
	}
	admin, err := s.Dial(pod)
	return Drain{admin, pool, s.Pods[pod].UID, config.PoolArguments(s.Generation.Content)[pool]}, err
}

// Start has no deadline. MinIO first heals every bucket, one after another, all
// under the request's context. Ending that early leaves the outcome open: no drain,
// one that runs, or one without a worker that can be neither started nor cancelled.
func (d Drain) Start(ctx context.Context) error { return d.StartDrain(ctx, d.argument) }

// Cancel is refused unless the server has run a drain of the pool since it started.
func (d Drain) Cancel(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	return d.CancelDrain(ctx, d.argument)
}

// Runs reports whether the drain is under way.
func (d Drain) Runs(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	states, err := d.Pools(ctx)
	return d.Pool < len(states) && states[d.Pool].Drain == minio.DrainRunning, err
}
