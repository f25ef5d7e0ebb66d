package adopt

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/snapshot"
)

// oldInitContainer is in every pod of minio/operator since v5.
const oldInitContainer = "validate-arguments"

func envOf(c *corev1.Container, name string) (value string, set bool) {
	for _, v := range c.Env {
		if v.Name == name {
			value, set = v.Value, true
		}
	}
	return value, set
}

// objects are a tenant's StatefulSets and pods, old and new.
type objects struct {
	sets map[string]*appsv1.StatefulSet
	pods snapshot.Pods
}

func readObjects(ctx context.Context, reader client.Reader, t *v2.Tenant) (objects, error) {
	sets, pods, err := snapshot.ReadPools(ctx, reader, t)
	return objects{sets, pods}, err
}

func (o objects) oldSets() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.sets)), func(name string) bool { return !snapshot.Agentless(o.sets[name].Spec.Template.Spec) })
}

func (o objects) isOld(pod string) bool {
	return o.pods[pod] != nil && snapshot.Agentless(o.pods[pod].Spec)
}

// oldObjects names the old StatefulSets or, without any, the old pods.
func (o objects) oldObjects() (old []string) {
	for _, name := range o.oldSets() {
		old = append(old, "StatefulSet "+name)
	}
	if old != nil {
		return old
	}
	for _, name := range slices.Sorted(maps.Keys(o.pods)) {
		if o.isOld(name) {
			old = append(old, "pod "+name)
		}
	}
	return old
}

func keyOf(t *v2.Tenant, name string) client.ObjectKey {
	return client.ObjectKey{Namespace: t.Namespace, Name: name}
}
