package watch

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// CacheOptions keeps the cache to what belongs to tenants. Of Secrets and
// ConfigMaps, which users need not label, it holds the names and nothing else.
func CacheOptions(namespaces []string) (cache.Options, error) {
	ofTenants, err := labels.Parse(v2.TenantLabel)
	namesOnly := cache.ByObject{Label: labels.Everything(), Transform: keepOnlyName}
	options := cache.Options{
		DefaultLabelSelector: ofTenants,
		DefaultTransform:     dropManagedFields,
		ByObject: map[client.Object]cache.ByObject{
			&v2.Tenant{}:        {Label: labels.Everything()},
			&corev1.Secret{}:    namesOnly,
			&corev1.ConfigMap{}: namesOnly,
		},
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options, err
}

// Managed fields are half of a pod. A Service's show whether its type was set by
// hand; whatever else needs them reads uncached.
func dropManagedFields(object any) (any, error) {
	if _, isService := object.(*corev1.Service); isService {
		return object, nil
	}
	return cache.TransformStripManagedFields()(object)
}

// kubectl apply copies a Secret's data into an annotation, so metadata is secret too.
func keepOnlyName(object any) (any, error) {
	if m, ok := object.(*metav1.PartialObjectMetadata); ok {
		m.ObjectMeta = metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion}
	}
	return object, nil
}

// ClientOptions names the owner of every write, and keeps a read of one Secret from starting a cache of them all.
func ClientOptions() client.Options {
	return client.Options{FieldOwner: names.FieldManager, Cache: &client.CacheOptions{
		DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}, &corev1.PersistentVolumeClaim{}},
	}}
}
