package sts

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

const (
	// retryPoll is how soon a failure, or a binding that is not ready, is looked at again.
	retryPoll = 10 * time.Second
	// fullPoll is how often every tenant is compared with its bindings, and stagger keeps those visits apart.
	fullPoll = 5 * time.Minute
	stagger  = 50 * time.Millisecond
	// tenantTimeout allows for some hundreds of bindings. What is left over is done in the next visit.
	tenantTimeout = time.Minute
)

// keeper runs on the leader. It revokes what bindings no longer grant, and tells on each whether it can be used.
// Each namespace is visited on a goroutine of its own, so a tenant that hangs delays no other namespace.
type keeper struct {
	*exchange
	endpointFault func() error
	queue         workqueue.TypedDelayingInterface[string]
	// inspected holds the tenants whose root sessions were looked at lately, and logged the errors that were.
	inspected *expirable.LRU[types.UID, struct{}]
	logged    *expirable.LRU[string, struct{}]

	mu sync.Mutex
	// due has the namespaces whose visits revoke, until one that began after that time has succeeded.
	due map[string]time.Time
}

func newKeeper(e *exchange, endpointFault func() error) *keeper {
	return &keeper{
		exchange: e, endpointFault: endpointFault, queue: workqueue.NewTypedDelayingQueue[string](), due: map[string]time.Time{},
		inspected: expirable.NewLRU[types.UID, struct{}](remembered, nil, 24*time.Hour),
		logged:    expirable.NewLRU[string, struct{}](remembered, nil, fullPoll),
	}
}

func (k *keeper) run(ctx context.Context) error {
	var work sync.WaitGroup
	defer work.Wait()
	scopes := k.namespaces
	if len(scopes) == 0 {
		scopes = []string{metav1.NamespaceAll}
	}
	for _, scope := range scopes {
		work.Go(func() {
			wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) { k.logOnce(ctx, scope, k.follow(ctx, scope)) }, retryPoll)
		})
	}
	context.AfterFunc(ctx, k.queue.ShutDown)
	for {
		name, stopped := k.queue.Get()
		if stopped {
			return nil
		}
		work.Go(func() {
			defer k.queue.Done(name)
			k.handle(ctx, name)
		})
	}
}

func (k *keeper) logOnce(ctx context.Context, namespace string, err error) {
	if err != nil && ctx.Err() == nil && !k.logged.Contains(namespace) {
		k.logged.Add(namespace, struct{}{})
		log.Log.WithName("sts").Info("cannot keep PolicyBindings in effect; trying again", "namespace", namespace, "error", err.Error())
	}
}

// follow schedules every namespace with a tenant, and then each whose bindings change, for one fullPoll.
// The watch opens first, so that nothing falls between the two.
func (k *keeper) follow(ctx context.Context, scope string) error {
	ctx, cancel := context.WithTimeout(ctx, fullPoll)
	defer cancel()
	// A watch from the newest version times out where etcd sends no progress. Any version will do, since visits read anew.
	anyVersion := &client.ListOptions{Namespace: scope, Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	changes, err := k.reader.Watch(ctx, &v1beta1.PolicyBindingList{}, anyVersion)
	if err != nil {
		return fmt.Errorf("watch PolicyBindings: %w", err)
	}
	defer changes.Stop()
	tenants := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: v2.GroupVersion.String(), Kind: v2.Kind + "List"}}
	if err := k.reader.List(ctx, &tenants, client.InNamespace(scope)); err != nil {
		return fmt.Errorf("list Tenants: %w", err)
	}
	for i, t := range tenants.Items {
		k.schedule(t.Namespace, time.Duration(i)*stagger%fullPoll, 0)
	}
	for {
		var change watch.Event
		select {
		case <-ctx.Done():
			return nil
		case change = <-changes.ResultChan():
		}
		b, isBinding := change.Object.(*v1beta1.PolicyBinding)
		switch {
		case change.Object == nil || ctx.Err() != nil:
			return nil
		case !isBinding:
			return fmt.Errorf("watch PolicyBindings: %w", apierrors.FromObject(change.Object))
		case change.Type == watch.Deleted || b.DeletionTimestamp != nil || readiness(b) == nil:
			// A request that read the bindings just before may still put back what this takes away.
			k.schedule(b.Namespace, 0, requestTimeout+time.Second)
		case change.Type == watch.Added && !isReady(b):
			k.queue.Add(b.Namespace)
		}
	}
}

// schedule has the namespace's tenants compared with their bindings after delay, and once more when settle has passed.
func (k *keeper) schedule(name string, delay, settle time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if until := time.Now().Add(settle); until.After(k.due[name]) {
		k.due[name] = until
	}
	k.queue.AddAfter(name, delay)
}

func (k *keeper) handle(ctx context.Context, name string) {
	k.mu.Lock()
	began := time.Now()
	_, full := k.due[name]
	k.mu.Unlock()

	allReady, err := k.visit(ctx, name, full)
	k.logOnce(ctx, name, err)

	k.mu.Lock()
	defer k.mu.Unlock()
	if until, due := k.due[name]; due && until.After(began) {
		k.queue.AddAfter(name, time.Until(until))
	} else if err == nil {
		delete(k.due, name)
	}
	if err != nil || !allReady {
		k.queue.AddAfter(name, retryPoll)
	}
}

// visit checks the bindings that are not ready. A full one first revokes, and checks all.
func (k *keeper) visit(ctx context.Context, name string, full bool) (allReady bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 2*tenantTimeout+requestTimeout)
	defer cancel()
	n, err := k.readNamespace(ctx, name)
	if err != nil {
		return false, err
	}
	faults := []error{k.pin(ctx, n)}
	if full {
		revoked := make([]error, len(n.tenants))
		var work sync.WaitGroup
		for i := range n.tenants {
			work.Go(func() { revoked[i] = k.revokeOn(ctx, &n.tenants[i], len(n.grantsOn(n.tenants[i].Name)) > 0) })
		}
		work.Wait()
		faults = append(faults, revoked...)
		// A check makes the binding's parent, so it must not go by bindings that are older than the revocation.
		if n, err = k.readNamespace(ctx, name); err != nil {
			return false, err
		}
	}
	allReady, err = k.report(ctx, n, full)
	return allReady, errors.Join(append(faults, err)...)
}

func (k *keeper) revokeOn(ctx context.Context, t *v2.Tenant, hasBindings bool) error {
	ctx, cancel := context.WithTimeout(ctx, tenantTimeout)
	defer cancel()
	s, err := k.connect(ctx, t)
	if err == nil {
		err = s.revoke(ctx)
	}
	if errors.Is(err, errNotStarted) || minio.IsLockedOut(err) {
		// Neither passes by itself, so the next fullPoll is soon enough.
		return nil
	} else if err != nil {
		return fmt.Errorf("revoke credentials of tenant %s: %w", t.Name, err)
	}
	if hasBindings && !k.inspected.Contains(t.UID) {
		k.inspected.Add(t.UID, struct{}{})
		if err := s.warnOfRootSessions(ctx); err != nil {
			log.Log.WithName("sts").Info("cannot list the sessions of root", "tenant", client.ObjectKeyFromObject(t), "error", err.Error())
		}
	}
	return nil
}
