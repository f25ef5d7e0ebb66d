package watch

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// patience is how long a pass counts as working. After that it is taken to
	// wait, for MinIO, a webhook or a signer, and the next one begins beside it.
	patience = 100 * time.Millisecond
	// maxPasses bounds the memory of those that wait.
	maxPasses = 256
)

// Queue lets that many passes work at once, and any that has to wait make way.
func Queue(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: max(workers, maxPasses),
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 5*time.Second),
		NewQueue: func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			inner := priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
			return &queue{PriorityQueue: inner, working: make(chan struct{}, max(workers, 1)), makeWay: map[reconcile.Request]func(){}}
		},
	}
}

type queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	// working holds a token for each pass that counts, and for each goroutine that is ready to begin one.
	working chan struct{}

	mu      sync.Mutex
	makeWay map[reconcile.Request]func()
}

// GetWithPriority reports the ordinary priority. The controller would keep that of
// the first list for all later passes, and so put quiet tenants behind busy ones for good.
func (q *queue) GetWithPriority() (request reconcile.Request, priority int, shutdown bool) {
	q.working <- struct{}{}
	makeWay := sync.OnceFunc(func() { <-q.working })
	request, _, shutdown = q.PriorityQueue.GetWithPriority()
	if shutdown {
		makeWay()
		return request, 0, true
	}
	time.AfterFunc(patience, makeWay)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.makeWay[request] = makeWay
	return request, 0, false
}

// Done ends a pass. The queue hands a tenant out again only after that.
func (q *queue) Done(request reconcile.Request) {
	q.mu.Lock()
	q.makeWay[request]()
	delete(q.makeWay, request)
	q.mu.Unlock()
	q.PriorityQueue.Done(request)
}
