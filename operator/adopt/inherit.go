package adopt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
)

// Inherited is what a pool's pods had under minio/operator, and the spec does not give them.
type Inherited struct {
	// Up to v6, pods got all the Tenant's labels and annotations.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// The contexts are set if MinIO ran as another user than Lockstep's default, who could not write its files.
	SecurityContext          *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	ContainerSecurityContext *corev1.SecurityContext    `json:"containerSecurityContext,omitempty"`
}

// Inherit adds to t, in memory, what adoption keeps. The spec wins over all of it. s may be nil.
func (s *State) Inherit(t *v2.Tenant) {
	if s == nil {
		return
	}
	common, shared := render.Meta(t, ""), ptr.Deref(t.Spec.PoolsMetadata, v2.Metadata{})
	for i, named := range t.NamedPools() {
		kept, pool := s.Pools[named.Name], &t.Spec.Pools[i]
		pool.Labels = below(pool.Labels, lacking(kept.Labels, common.Labels, shared.Labels))
		pool.Annotations = below(pool.Annotations, lacking(kept.Annotations, common.Annotations, shared.Annotations))
		pool.SecurityContext = cmp.Or(pool.SecurityContext, kept.SecurityContext)
		pool.ContainerSecurityContext = cmp.Or(pool.ContainerSecurityContext, kept.ContainerSecurityContext)
	}
	// Nobody who adopts a tenant expects that to lock root's clients out.
	if s.NewCredentials && t.Status.Config.Committed <= int64(s.Number) {
		restart := ptr.Deref(t.Spec.Restart, v2.Restart{})
		restart.Policy = v2.RestartManual
		t.Spec.Restart = &restart
	}
}

// lacking returns the entries of from whose keys none of the others has.
func lacking(from map[string]string, others ...map[string]string) map[string]string {
	rest := maps.Clone(from)
	for _, other := range others {
		for key := range other {
			delete(rest, key)
		}
	}
	return rest
}

// below returns top with the entries of base beneath it.
func below(top, base map[string]string) map[string]string {
	if len(base) == 0 {
		return top
	}
	maps.Copy(base, top)
	return base
}

// inheritance compares a pool's old pod template with the one that the spec gives.
func inheritance(t *v2.Tenant, pool v2.Pool, old *appsv1.StatefulSet) Inherited {
	was, next := old.Spec.Template, render.StatefulSet(t, pool, "", render.Options{}, old).Spec.Template
	kept := Inherited{Labels: lacking(was.Labels, next.Labels), Annotations: lacking(was.Annotations, next.Annotations)}
	// These came with the copy, and say nothing of a pod.
	maps.DeleteFunc(kept.Annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, "lockstep/") || key == corev1.LastAppliedConfigAnnotation || key == "kubectl.kubernetes.io/restartedAt"
	})
	if runsAs(was.Spec) != runsAs(next.Spec) {
		kept.SecurityContext = cmp.Or(was.Spec.SecurityContext, &corev1.PodSecurityContext{})
		kept.ContainerSecurityContext = cmp.Or(snapshot.Container(was.Spec.Containers, names.MinIOContainer).SecurityContext, &corev1.SecurityContext{})
	}
	return kept
}

func runsAs(pod corev1.PodSpec) string {
	own := ptr.Deref(snapshot.Container(pod.Containers, names.MinIOContainer).SecurityContext, corev1.SecurityContext{})
	if user := cmp.Or(own.RunAsUser, ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{}).RunAsUser); user != nil {
		return fmt.Sprint("user ", *user)
	}
	return "the image's user"
}

// checkPodIdentity works out what the pods inherit, and that they can then still write their drives.
func (in *inspection) checkPodIdentity() error {
	in.state.Pools = map[string]Inherited{}
	for _, pool := range in.tenant.NamedPools() {
		in.state.Pools[pool.Name] = inheritance(in.tenant, pool, in.setOf(pool))
	}
	in.state.Inherit(in.tenant)
	for _, pool := range in.tenant.NamedPools() {
		kept, set := in.state.Pools[pool.Name], in.setOf(pool)
		was, next := runsAs(set.Spec.Template.Spec), runsAs(render.StatefulSet(in.tenant, pool, "", render.Options{}, set).Spec.Template.Spec)
		if was != next {
			return objectionf("pool %s runs as %s, but the spec asks for %s, who may not be able to write its files; set its security contexts back", pool.Name, was, next)
		}
		if kept.SecurityContext != nil {
			in.note("pool %s keeps running as %s; write its security contexts into the spec", pool.Name, was)
		}
		if keys := slices.Concat(slices.Sorted(maps.Keys(kept.Labels)), slices.Sorted(maps.Keys(kept.Annotations))); len(keys) > 0 {
			in.note("the pods of pool %s keep %s, which the spec does not give them", pool.Name, strings.Join(keys, ", "))
		}
	}
	return nil
}
