package adopt

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

// oldManager is the field manager of minio/operator's writes.
const oldManager = "minio-operator"

// takeOver readies the objects for new pods, and takes from the old ones nothing that they need.
func (a *Adopter) takeOver(ctx context.Context, t *v2.Tenant, gen *protocol.Generation) error {
	// First, so that the labels are long known when the Service begins to select on them.
	if err := a.admit(ctx, gen); err != nil {
		return err
	}
	if err := a.grantAccess(ctx, t, gen.Pools.Members()); err != nil {
		return err
	}
	if a.State.Phase == Checked {
		for _, name := range []string{names.HeadlessService(t.Name), t.MinIOServiceName(), t.ConsoleServiceName()} {
			if err := a.takeService(ctx, name); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("take over Service %s: %w", name, err)
			}
		}
	}
	for _, pool := range gen.Pools {
		if err := a.takeStatefulSet(ctx, t, pool, gen.Image); err != nil {
			return fmt.Errorf("take over StatefulSet %s: %w", pool.StatefulSet, err)
		}
	}
	return a.enter(ctx, Converted)
}

// grantAccess adds the agents' rules to the Role. The old ones stay until
// adoption is done, because an old pod's containers cannot restart without them.
func (a *Adopter) grantAccess(ctx context.Context, t *v2.Tenant, members []string) error {
	role, live := render.Role(t, members), &rbacv1.Role{}
	if err := a.Reader.Get(ctx, keyOf(t, role.Name), live); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read Role %s: %w", role.Name, err)
	}
	old := slices.DeleteFunc(live.Rules, func(rule rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(role.Rules, func(ours rbacv1.PolicyRule) bool { return equality.Semantic.DeepEqual(rule, ours) })
	})
	role.Rules = append(old, role.Rules...)
	if err := a.Applier.Apply(ctx, role); err != nil {
		return err
	}
	var accounts []string
	for _, name := range members {
		if pod := a.pods[name]; pod != nil {
			accounts = append(accounts, pod.Spec.ServiceAccountName)
		}
	}
	return a.Applier.Apply(ctx, render.RoleBinding(t, accounts))
}

// takeService changes nothing of how clients reach the tenant. The label brings
// the Service into the operator's cache, where a type that was set by hand is seen.
func (a *Adopter) takeService(ctx context.Context, name string) error {
	svc := &corev1.Service{}
	if err := a.Reader.Get(ctx, keyOf(a.Tenant, name), svc); err != nil {
		return err
	}
	if err := a.patch(ctx, svc, func() {
		metav1.SetMetaDataLabel(&svc.ObjectMeta, v2.TenantLabel, a.Tenant.Name)
		// Up to v5 it was off. A new pod is not ready until its peers have found it.
		if name == names.HeadlessService(a.Tenant.Name) {
			svc.Spec.PublishNotReadyAddresses = true
		}
	}); err != nil {
		return err
	}
	// A type that the spec does not ask for stays only while it is not Lockstep's.
	if a.Tenant.Spec.ExposeServices == nil && svc.Spec.Type != corev1.ServiceTypeClusterIP {
		return nil
	}
	return children.ClaimFields(ctx, a.Client, svc, sets.New(oldManager))
}

func (a *Adopter) takeStatefulSet(ctx context.Context, t *v2.Tenant, pool protocol.Pool, image string) error {
	spec, live := poolNamed(t, pool.Name), a.sets[pool.StatefulSet]
	want := render.StatefulSet(t, spec, image, a.Options.Options, live)
	if live == nil {
		return a.restore(ctx, want, t.PVCName(spec, 0, 0))
	}
	// Apply would keep the old containers. The strategy changes in the same write, so nothing rolls.
	if snapshot.Agentless(live.Spec.Template.Spec) {
		if err := a.patch(ctx, live, func() {
			live.Spec.Template, live.Spec.UpdateStrategy = *want.Spec.Template.DeepCopy(), want.Spec.UpdateStrategy
		}); err != nil {
			return err
		}
	}
	if a.State.Phase == Checked {
		if err := children.ClaimFields(ctx, a.Client, live, templateWriters(live)); err != nil {
			return err
		}
	}
	return a.Applier.Apply(ctx, want)
}

// restore makes a deleted StatefulSet again, unless the spec would now give it blank volumes.
func (a *Adopter) restore(ctx context.Context, want *appsv1.StatefulSet, claim string) error {
	if err := a.Reader.Get(ctx, keyOf(a.Tenant, claim), &corev1.PersistentVolumeClaim{}); apierrors.IsNotFound(err) {
		return a.halt(ctx, "StatefulSet %s is gone, and there is no PVC %s; set the name of the pool's volumeClaimTemplate back", want.Name, claim)
	} else if err != nil {
		return err
	}
	if err := a.Applier.Apply(ctx, want); err != nil {
		return err
	}
	return wait("StatefulSet %s was deleted, and is made again", want.Name)
}

// templateWriters names minio/operator, and whatever restored or edited its work.
func templateWriters(set *appsv1.StatefulSet) sets.Set[string] {
	managers := sets.New[string]()
	for _, entry := range set.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:template"`)) {
			managers.Insert(entry.Manager)
		}
	}
	return managers
}

// patch writes what change does to live, if that is anything and live is still current.
func (a *Adopter) patch(ctx context.Context, live client.Object, change func()) error {
	before, _ := live.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, live) {
		return nil
	}
	return a.Client.Patch(ctx, live, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
