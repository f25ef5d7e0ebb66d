package adopt

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/snapshot"
)

// oldInitContainer is in every pod of minio/operator since v5.
const oldInitContainer = "validate-arguments"

// IsOld reports whether a pod runs MinIO without Lockstep.
func IsOld(pod corev1.PodSpec) bool {
	return container(pod.Containers, names.MinIOContainer) != nil && container(pod.InitContainers, names.InstallContainer) == nil
}

func container(list []corev1.Container, name string) *corev1.Container {
	if i := slices.IndexFunc(list, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &list[i]
	}
	return nil
}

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
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.sets)), func(name string) bool { return !IsOld(o.sets[name].Spec.Template.Spec) })
}

func (o objects) isOld(pod string) bool { return o.pods[pod] != nil && IsOld(o.pods[pod].Spec) }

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
