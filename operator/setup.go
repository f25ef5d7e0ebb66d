package operator

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/provision"
	"lockstep.local/lockstep/operator/servers"
)

// Indexes of tenants, by the names of the objects that they read.
const (
	bySecret    = "lockstep.secrets"
	byConfigMap = "lockstep.configMaps"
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

// ClientOptions keeps a read of one Secret from starting a cache of them all.
func ClientOptions() client.Options {
	return client.Options{Cache: &client.CacheOptions{
		DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}, &corev1.PersistentVolumeClaim{}},
	}}
}

func newReconciler(cached client.Client, uncached client.Reader, recorder events.EventRecorder, options Options) *Reconciler {
	return &Reconciler{
		client: cached, reader: uncached, recorder: recorder, options: options,
		applier:      children.New(cached, uncached),
		issuer:       &certs.Issuer{Client: cached, Reader: uncached, ClusterDomain: options.ClusterDomain, Signer: options.Signer},
		dial:         servers.Dial,
		now:          time.Now,
		digestRounds: guard.Rounds,
		memories:     map[client.ObjectKey]*memory{},
		wakes:        make(chan event.GenericEvent, pendingWakes),
	}
}

// Setup adds the reconciler to a manager that was made with CacheOptions and ClientOptions.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	r := newReconciler(mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder(names.FieldManager), options)
	for index, list := range map[string]func(*v2.Tenant) []string{bySecret: secretsOf, byConfigMap: configMapsOf} {
		err := mgr.GetFieldIndexer().IndexField(ctx, &v2.Tenant{}, index, func(object client.Object) []string {
			if t, ok := object.(*v2.Tenant); ok {
				return list(t)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	notStatus := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})
	b := builder.ControllerManagedBy(mgr).
		For(&v2.Tenant{}, builder.WithPredicates(notStatus)).
		WatchesMetadata(&corev1.Secret{}, r.tenantsThatRead(bySecret)).
		WatchesMetadata(&corev1.ConfigMap{}, r.tenantsThatRead(byConfigMap)).
		Watches(&appsv1.StatefulSet{}, handler.EnqueueRequestsFromMapFunc(tenantOf), builder.WithPredicates(predicate.Or(notStatus, templateObserved, kesProgress))).
		WatchesMetadata(&corev1.PersistentVolumeClaim{}, handler.EnqueueRequestsFromMapFunc(tenantOf)).
		WatchesRawSource(source.Channel(r.wakes, &handler.EnqueueRequestForObject{})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: options.Workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 5*time.Second),
		})
	for _, kind := range []client.Object{
		&corev1.Pod{}, &corev1.Service{}, &corev1.ServiceAccount{}, &rbacv1.Role{}, &rbacv1.RoleBinding{}, &policyv1.PodDisruptionBudget{},
	} {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(tenantOf))
	}
	return errors.Join(r.serveMetrics(mgr), b.Complete(r))
}

// templateObserved passes the one change of a StatefulSet's status that steps wait for.
var templateObserved predicate.Predicate = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, wasSet := e.ObjectOld.(*appsv1.StatefulSet)
	after, isSet := e.ObjectNew.(*appsv1.StatefulSet)
	return wasSet && isSet && before.Status.ObservedGeneration != after.Status.ObservedGeneration
}}

func secretsOf(t *v2.Tenant) []string {
	secrets, _ := config.References(t)
	return slices.Concat(secrets, certs.SecretNames(t), certs.KESSecretNames(t), provision.SecretNames(t), []string{names.GenerationSecret(t.Name)})
}

func configMapsOf(t *v2.Tenant) []string {
	_, configMaps := config.References(t)
	return append(configMaps, names.Record(t.Name))
}

func tenantOf(_ context.Context, object client.Object) []reconcile.Request {
	name := object.GetLabels()[v2.TenantLabel]
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

func (r *Reconciler) tenantsThatRead(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		var tenants v2.TenantList
		if err := r.client.List(ctx, &tenants, client.InNamespace(object.GetNamespace()), client.MatchingFields{index: object.GetName()}); err != nil {
			log.FromContext(ctx).Error(err, "cannot find the tenants that read an object", "name", object.GetName())
		}
		requests := make([]reconcile.Request, len(tenants.Items))
		for i := range tenants.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&tenants.Items[i])
		}
		return requests
	})
}
