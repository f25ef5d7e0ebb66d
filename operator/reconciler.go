// Package operator reconciles Tenants. It turns the spec into a proposed
// generation and child objects; restarting MinIO is the agents' business.
package operator

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/heal"
	"lockstep.local/lockstep/operator/images"
	"lockstep.local/lockstep/operator/kes"
	"lockstep.local/lockstep/operator/metrics"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/scrape"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	// idlePoll is how often an idle tenant's MinIO is asked for its health and drains.
	idlePoll = time.Minute
	// conflictRetry follows a write that lost to an agent's or a user's.
	conflictRetry = 20 * time.Millisecond
	// maxConflicts in a row are no race any more, and are reported like other errors.
	maxConflicts = 10
	errorRetry   = 2 * time.Second
)

// Options are the operator's settings.
type Options struct {
	render.Options
	// DefaultMinIOImage is for tenants that name none.
	DefaultMinIOImage string
	// DefaultKESImage is for key servers that name none.
	DefaultKESImage string
	// Signer is the signer of automatic certificates; see certs.Issuer.
	Signer  string
	Workers int
	// HealthInterval is how often a green tenant is asked for its health. Zero means idlePoll.
	HealthInterval time.Duration
	// MonitorLabels go on ScrapeConfigs, for a Prometheus to select them by.
	MonitorLabels map[string]string
}

// Reconciler keeps every Tenant.
type Reconciler struct {
	client client.Client
	// reader is uncached. Whatever safety rests on is read through it.
	reader   client.Reader
	recorder events.EventRecorder
	options  Options
	applier  *children.Applier
	issuer   *certs.Issuer
	dial     servers.Dialer
	now      func() time.Time
	metrics  metrics.Tenants
	// digestRounds is the cost of the digests in a new guard.Memory.
	digestRounds int
	// wakes brings about a pass for work that has gone on between passes.
	wakes chan event.GenericEvent

	mu       sync.Mutex
	memories map[client.ObjectKey]*memory
}

// memory is what passes over one tenant share. No step's safety depends on it.
type memory struct {
	tenant       types.UID
	publish      publish.Memory
	drains       pools.Memory
	health       healthCheck
	conflicts    int
	heal         heal.Memory
	rollout      rollout.Memory
	edits        editsMemory
	expiry       expiryWarning
	provisioning provisioning
	scrape       scrape.Memory
	// metadata identifies what was last applied to the record and the Secret.
	metadata map[types.UID]string
}

// pass is one reconcile of one tenant. Each step fills in some of it.
type pass struct {
	*Reconciler
	tenant *v2.Tenant
	memory *memory
	events status.Events
	began  time.Time

	pods      status.Pods
	sets      map[string]*appsv1.StatefulSet
	publisher *publish.Publisher
	ledger    *pools.Ledger
	// healer is nil while MinIO cannot be asked.
	healer *heal.Healer
	// env and bundle are nil if the input is bad, and wanted if any is.
	env    config.Env
	bundle *certs.Bundle
	plan   *pools.Plan
	layout pools.Layout
	wanted *protocol.Content
	drains pools.Result
	images images.Plan
	kes    kes.State
	edits  edits
	// renderable is set if the spec can be turned into child objects.
	renderable bool
	// applied lists the pools whose StatefulSet was applied without fault.
	applied []string

	findings []*status.Finding
	// featureFindings are reported after all others, which may be their cause.
	featureFindings []*status.Finding
	requeue         time.Duration
	// conflict is set if a write lost a race, so that the pass saw an old state.
	conflict bool
}

type step struct {
	run func(*pass, context.Context) error
	// vital marks a step without which no later one can run.
	vital bool
}

// steps is all that the operator does for a tenant, in order. A step that fails
// becomes a finding; so a bad spec stalls while the later steps still repair
// and report what runs.
var steps = []step{
	{(*pass).observe, true},
	{(*pass).loadState, true},
	{(*pass).markNewVolumes, true},
	{(*pass).recallData, true},
	{(*pass).keepKES, false},
	{(*pass).resolveInput, false},
	{(*pass).planGeneration, false},
	{(*pass).healMissedWrites, false},
	{(*pass).drainPools, false},
	{(*pass).fetchImage, false},
	{(*pass).guardEdits, false},
	{(*pass).applyChildren, false},
	{(*pass).propose, false},
	{(*pass).nudge, false},
	{(*pass).retirePools, false},
	{(*pass).applyStateMetadata, false},
	{(*pass).checkHealth, false},
	{(*pass).replacePods, false},
	{(*pass).warnOfExpiry, false},
	{(*pass).runFeatures, false},
}

// Reconcile runs the steps and writes the status.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	tenant := &v2.Tenant{}
	err := r.reader.Get(ctx, request.NamespacedName, tenant)
	if apierrors.IsNotFound(err) || (err == nil && tenant.DeletionTimestamp != nil) {
		r.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass{Reconciler: r, tenant: tenant, memory: r.remember(tenant), events: tenantEvents{r.recorder, tenant}, began: r.now(), requeue: idlePoll}
	before := tenant.Status.DeepCopy()
	complete := true
	for _, s := range steps {
		err := s.run(p, ctx)
		if p.note(ctx, err); p.conflict || (err != nil && s.vital) {
			complete = false
			break
		}
	}
	if !p.conflict {
		p.memory.conflicts = 0
		err = p.writeStatus(ctx, *before, complete)
		p.measure(complete)
	}
	switch {
	case p.conflict || apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: conflictRetry}, nil
	case client.IgnoreNotFound(err) != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.requeue}, nil
}

func (p *pass) requeueWithin(d time.Duration) {
	if d > 0 {
		p.requeue = min(p.requeue, d)
	}
}

func (r *Reconciler) remember(t *v2.Tenant) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(t)
	if m := r.memories[key]; m == nil || m.tenant != t.UID {
		m.stop()
		r.memories[key] = &memory{tenant: t.UID, metadata: map[types.UID]string{}}
	}
	return r.memories[key]
}

func (r *Reconciler) forget(key client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memories[key].stop()
	delete(r.memories, key)
	r.metrics.Forget(key)
}
