package watch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// staleAfter outlasts an informer's longest back-off, so that a restart of the API server leaves the operator ready.
	staleAfter = 2 * time.Minute
	// fillTimeout is how long a read waits for the cache of its namespace.
	fillTimeout = 10 * time.Second
)

// Informers knows which of the operator's watches work. A namespace that
// is gone has taken the operator's Role with it. Its informers keep trying, and
// nothing but the reads in that namespace waits for them.
type Informers struct {
	// Namespaces is empty for the whole cluster.
	Namespaces []string

	mu  sync.Mutex
	all []*informer
}

// informer is of one kind, in one namespace or in all.
type informer struct {
	toolscache.SharedIndexInformer
	// err is why it has had no watch since that time, or nil.
	err   error
	since time.Time
}

// NewCache is for manager.Options.
func (s *Informers) NewCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	options.NewInformer = s.newInformer
	whole, err := cache.New(config, options)
	return partialCache{whole, s}, err
}

func (s *Informers) newInformer(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	i, calls := &informer{}, toolscache.ToListerWatcherWithContext(source)
	i.SharedIndexInformer = toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := calls.ListWithContext(ctx, options)
			if err != nil {
				s.note(i, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			watcher, err := calls.WatchWithContext(ctx, options)
			s.note(i, err)
			return watcher, err
		},
	}, kind, resync, indexers)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, i)
	return i.SharedIndexInformer
}

func (s *Informers) note(i *informer, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i.err == nil {
		i.since = time.Now()
	}
	i.err = err
}

// refusedIn returns the watched namespace that err keeps the operator from, or "".
// The cache does not tell an informer its namespace, but the API server names it in every such refusal.
func (s *Informers) refusedIn(err error) string {
	for _, namespace := range s.Namespaces {
		if apierrors.IsForbidden(err) && strings.Contains(err.Error(), fmt.Sprintf("in the namespace %q", namespace)) {
			return namespace
		}
	}
	return ""
}

// Refused lists the watched namespaces in which the operator may not read all that it needs.
func (s *Informers) Refused() (namespaces []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, i := range s.all {
		if namespace := s.refusedIn(i.err); namespace != "" && !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// stale says why changes go unseen, outside the namespaces that refuse the operator.
func (s *Informers) stale() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, i := range s.all {
		switch {
		case s.refusedIn(i.err) != "":
		case !i.HasSynced():
			return errors.Join(errors.New("the cache is not filled yet"), i.err)
		case i.err != nil && time.Since(i.since) >= staleAfter:
			return fmt.Errorf("the cache is stale: %w", i.err)
		}
	}
	return nil
}

// Ready is the readiness check. It passes while the operator could keep any tenant at all.
func (s *Informers) Ready(*http.Request) error {
	refused := s.Refused()
	if len(refused) > 0 && !slices.ContainsFunc(s.Namespaces, func(namespace string) bool { return !slices.Contains(refused, namespace) }) {
		return errors.New("every watched namespace is gone, or refuses the operator")
	}
	return s.stale()
}

// partialCache starts without the namespaces that refuse the operator. A read there fails, and never finds them empty.
type partialCache struct {
	cache.Cache
	informers *Informers
}

// WaitForCacheSync is what the manager asks before it seeks the lease.
func (c partialCache) WaitForCacheSync(ctx context.Context) bool {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) { return c.informers.Ready(nil) == nil, nil }) == nil
}

func (c partialCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	ctx, cancel := context.WithTimeout(ctx, fillTimeout)
	defer cancel()
	return explainTimeout(c.Cache.Get(ctx, key, into, options...))
}

func (c partialCache) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	ctx, cancel := context.WithTimeout(ctx, fillTimeout)
	defer cancel()
	return explainTimeout(c.Cache.List(ctx, into, options...))
}

func explainTimeout(err error) error {
	if apierrors.IsTimeout(err) {
		return fmt.Errorf("the operator cannot watch that kind here; check its Role in this namespace: %w", err)
	}
	return err
}
