// Package render builds a tenant's child objects. It is pure: the same input
// gives the same objects, and nothing here talks to the API server.
package render

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Meta returns the metadata that every child object starts from.
func Meta(t *v2.Tenant, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            name,
		Namespace:       t.Namespace,
		Labels:          merge(propagated(t.Labels, t.Annotations[v2.PropagateLabelsAnnotation]), tenantSelector(t)),
		Annotations:     propagated(t.Annotations, t.Annotations[v2.PropagateAnnotationsAnnotation]),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(t, v2.GroupVersion.WithKind(v2.Kind))},
	}
}

// poolMeta is the metadata of a pool's StatefulSet, and the base of its pods'.
func poolMeta(t *v2.Tenant, pool v2.Pool) metav1.ObjectMeta {
	meta := Meta(t, t.StatefulSetName(pool.Name))
	var shared v2.Metadata
	if t.Spec.PoolsMetadata != nil {
		shared = *t.Spec.PoolsMetadata
	}
	meta.Labels = merge(meta.Labels, shared.Labels, pool.Labels, tenantSelector(t), map[string]string{v2.PoolLabel: pool.Name})
	meta.Annotations = merge(meta.Annotations, shared.Annotations, pool.Annotations)
	// On a pod, one of ours would pass for its agent's report.
	maps.DeleteFunc(meta.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, ownPrefix) })
	return meta
}

func tenantSelector(t *v2.Tenant) map[string]string {
	return map[string]string{v2.TenantLabel: t.Name}
}

func poolSelector(t *v2.Tenant, pool v2.Pool) map[string]string {
	return map[string]string{v2.TenantLabel: t.Name, v2.PoolLabel: pool.Name, v2.ConsoleLabel: t.Name + "-console"}
}

const ownPrefix = "lockstep/"

// A copy of one of these would replace pods on every apply, or make kubectl
// prune the child.
var bookkeepingPrefixes = []string{ownPrefix, "v1.min.io/", "kubectl.kubernetes.io/", "applyset.kubernetes.io/", "kubernetes.io/change-cause"}

// propagated picks the keys that list names, apart by commas or white space.
func propagated(from map[string]string, list string) map[string]string {
	keys := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	picked := map[string]string{}
	for key, value := range from {
		bookkeeping := slices.ContainsFunc(bookkeepingPrefixes, func(p string) bool { return strings.HasPrefix(key, p) })
		if !bookkeeping && (slices.Contains(keys, key) || slices.Contains(keys, "*")) {
			picked[key] = value
		}
	}
	return picked
}

// merge returns a new map in which later layers win.
func merge(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}
