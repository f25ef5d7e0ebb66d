package watch

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// run starts a real controller with 8 workers, on the test's own clock. The function that it returns stands for an event.
func run(t *testing.T, pass func(ctx context.Context, name string) reconcile.Result) (add func(name string, priority int)) {
	options := Queue(8)
	options.SkipNameValidation = new(true)
	options.Reconciler = reconcile.Func(func(ctx context.Context, r reconcile.Request) (reconcile.Result, error) {
		return pass(ctx, r.Name), nil
	})
	c, err := controller.NewUnmanaged(t.Name(), options)
	if err != nil {
		t.Fatal(err)
	}
	queues := make(chan priorityqueue.PriorityQueue[reconcile.Request])
	_ = c.Watch(source.Func(func(_ context.Context, q workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queues <- q.(priorityqueue.PriorityQueue[reconcile.Request])
		return nil
	}))
	var running sync.WaitGroup
	running.Go(func() { _ = c.Start(t.Context()) })
	t.Cleanup(running.Wait)
	q := <-queues
	return func(name string, priority int) {
		var request reconcile.Request
		request.Name = name
		q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, request)
	}
}

func take(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func TestPassesThatHangMakeWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := make(chan time.Time)
		add := run(t, func(ctx context.Context, name string) reconcile.Result {
			if name == "healthy" {
				began <- time.Now()
				return reconcile.Result{}
			}
			take(ctx, 15*time.Second)
			return reconcile.Result{RequeueAfter: time.Second}
		})
		for i := range 20 {
			add(fmt.Sprint("hangs-", i), 0)
		}
		for range 100 {
			edited := time.Now()
			add("healthy", 0)
			if waited := (<-began).Sub(edited); waited > 2*patience {
				t.Fatal("an edit has waited for", waited)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestBusyTenantsDoNotStarveOneOfTheFirstList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var quiet, working, most atomic.Int32
		add := run(t, func(ctx context.Context, name string) reconcile.Result {
			if !strings.HasPrefix(name, "busy") {
				quiet.Add(1)
				return reconcile.Result{RequeueAfter: time.Second}
			}
			if n := working.Add(1); n > most.Load() {
				most.Store(n)
			}
			defer working.Add(-1)
			take(ctx, patience/2)
			return reconcile.Result{RequeueAfter: time.Nanosecond}
		})
		add("quiet", handler.LowPriority)
		synctest.Wait()
		for i := range 20 {
			add(fmt.Sprint("busy-", i), 0)
		}
		time.Sleep(10 * time.Second)
		if quiet.Load() < 8 || most.Load() > 8 {
			t.Errorf("the quiet tenant had %d passes in 10 s, and %d worked at once", quiet.Load(), most.Load())
		}
	})
}
