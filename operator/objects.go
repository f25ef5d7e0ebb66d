package operator

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// applyChildren applies the RBAC, the Services and the StatefulSets.
func (p *pass) applyChildren(ctx context.Context) error {
	if !p.renderable {
		return nil
	}
	if err := p.applier.Access(ctx, p.tenant, p.agentPods()); err != nil {
		return err
	}
	p.note(ctx, p.applier.Services(ctx, p.tenant, p.servesTLS()))
	for _, pool := range p.plan.With(pools.Member, pools.Leaving, pools.Joining) {
		admitted := slices.ContainsFunc(p.layout.Joining, func(joining protocol.Pool) bool { return joining.Name == pool.Name })
		if pool.Spec == nil || pool.Refused || (pool.Role == pools.Joining && !admitted) {
			continue
		}
		live := p.sets[p.tenant.StatefulSetName(pool.Name)]
		if err := render.ValidateSidecarClaims(p.tenant, live); err != nil {
			p.note(ctx, status.Stall(status.InvalidSpec, err.Error()))
			continue
		}
		set := render.StatefulSet(p.tenant, *pool.Spec, p.podImage(), p.options.Options, live)
		if pool.Role == pools.Joining {
			set.Spec.Replicas = new(p.podsToCreate(set, live))
		}
		for _, image := range p.images.Carried {
			render.AddExporter(&set.Spec.Template.Spec, image)
		}
		err := p.applier.Apply(ctx, set)
		if p.note(ctx, err); err == nil {
			p.applied = append(p.applied, pool.Name)
		}
	}
	return nil
}

// podsToCreate carries out podManagementPolicy for a new pool: under OrderedReady, each
// pod is made once the one before runs. The StatefulSet's own policy would wait for
// readiness, which no server has without its peers.
func (p *pass) podsToCreate(set, live *appsv1.StatefulSet) int32 {
	if p.tenant.Spec.PodManagementPolicy != string(appsv1.OrderedReadyPodManagement) {
		return *set.Spec.Replicas
	}
	pool, replicas := protocol.Pool{StatefulSet: set.Name}, int32(1)
	if live != nil {
		replicas = ptr.Deref(live.Spec.Replicas, 1)
	}
	for i := range *set.Spec.Replicas {
		// No pod that exists is taken away again.
		if p.pods[pool.Pod(int(i))] != nil || (i > 0 && p.pods.Down(pool.Pod(int(i)-1)) == "") {
			replicas = max(replicas, i+1)
		}
	}
	return min(replicas, *set.Spec.Replicas)
}

// agentPods lists every pod whose agent may need the API: those of the plan,
// of the record, and of StatefulSets that are still to be deleted.
func (p *pass) agentPods() []string {
	pods := slices.Concat(p.plan.List(pools.Member, pools.Leaving).Members(), p.layout.Joining.Members(), p.publisher.Record.Members())
	for _, set := range p.sets {
		pods = append(pods, protocol.Pools{{StatefulSet: set.Name, Servers: int(ptr.Deref(set.Spec.Replicas, 1))}}.Members()...)
	}
	slices.Sort(pods)
	return slices.Compact(pods)
}

// servesTLS follows what runs, so that the Services' ports switch with the servers.
func (p *pass) servesTLS() bool {
	if g := p.inUse(); g != nil {
		return g.TLS
	}
	return p.tenant.TLS()
}

// applyStateMetadata gives the record and the Secret their owner and the
// propagated keys. Their data is compared and swapped, which apply cannot do.
func (p *pass) applyStateMetadata(ctx context.Context) error {
	if p.publisher.Record.Pending() != nil {
		return nil // A write to the record would fail an agent's.
	}
	record, secret := p.publisher.Objects()
	if err := p.applyMetadata(ctx, record, &corev1.ConfigMap{ObjectMeta: render.Meta(p.tenant, record.Name)}); err != nil {
		return err
	}
	return p.applyMetadata(ctx, secret, &corev1.Secret{ObjectMeta: render.Meta(p.tenant, secret.Name)})
}

func (p *pass) applyMetadata(ctx context.Context, live, want client.Object) error {
	holds := func(has, wants map[string]string) bool {
		return labels.SelectorFromValidatedSet(wants).Matches(labels.Set(has))
	}
	complete := metav1.IsControlledBy(live, p.tenant) && holds(live.GetLabels(), want.GetLabels()) && holds(live.GetAnnotations(), want.GetAnnotations())
	appliedBefore := slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == names.FieldManager && e.Operation == metav1.ManagedFieldsOperationApply
	})
	// Keys that an earlier apply set may have to go.
	wanted := fmt.Sprintf("%q %q", want.GetLabels(), want.GetAnnotations())
	if complete && (!appliedBefore || p.memory.metadata[live.GetUID()] == wanted) {
		return nil
	}
	if err := p.applier.Apply(ctx, want); err != nil {
		return err
	}
	p.memory.metadata[live.GetUID()] = wanted
	return nil
}
