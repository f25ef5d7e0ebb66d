// Package watch says which changes bring about a pass over a tenant, and what is cached for it.
package watch

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/addons/provision"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/config"
)

// Indexes of tenants, by the names of the objects that they read.
const (
	bySecret    = "lockstep.secrets"
	byConfigMap = "lockstep.configMaps"
)

// Tenants returns a controller that watches Tenants, and all that they own or read.
func Tenants(ctx context.Context, mgr manager.Manager, waker Waker) (*builder.Builder, error) {
	for index, list := range map[string]func(*v2.Tenant) []string{bySecret: secretsOf, byConfigMap: configMapsOf} {
		err := mgr.GetFieldIndexer().IndexField(ctx, &v2.Tenant{}, index, func(object client.Object) []string {
			if t, ok := object.(*v2.Tenant); ok {
				return list(t)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	notStatus := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})
	ofTenant := handler.EnqueueRequestsFromMapFunc(tenantOf)
	b := builder.ControllerManagedBy(mgr).Named("tenant").WatchesRawSource(source.Channel(waker, &handler.EnqueueRequestForObject{}))
	for _, w := range []struct {
		kind    client.Object
		handler handler.EventHandler
		only    []predicate.Predicate
	}{
		{&v2.Tenant{}, &handler.EnqueueRequestForObject{}, []predicate.Predicate{notStatus}},
		{metadataOf("Secret"), tenantsThatRead(mgr.GetClient(), bySecret), nil},
		{metadataOf("ConfigMap"), tenantsThatRead(mgr.GetClient(), byConfigMap), nil},
		{&appsv1.StatefulSet{}, ofTenant, []predicate.Predicate{predicate.Or(notStatus, templateObserved, kesProgress)}},
		{metadataOf("PersistentVolumeClaim"), ofTenant, nil},
		{&corev1.Pod{}, ofTenant, nil},
		{&corev1.Service{}, ofTenant, nil},
		{&corev1.ServiceAccount{}, ofTenant, nil},
		{&rbacv1.Role{}, ofTenant, nil},
		{&rbacv1.RoleBinding{}, ofTenant, nil},
		{&policyv1.PodDisruptionBudget{}, ofTenant, nil},
	} {
		// The builder's own sources would wait until every namespace has answered.
		informer, err := mgr.GetCache().GetInformer(ctx, w.kind, cache.BlockUntilSynced(false))
		if err != nil {
			return nil, err
		}
		b = b.WatchesRawSource(&source.Informer{Informer: informer, Handler: w.handler, Predicates: w.only})
	}
	return b, nil
}

func metadataOf(kind string) client.Object {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

// templateObserved passes the one change of a StatefulSet's status that steps wait for.
var templateObserved predicate.Predicate = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, wasSet := e.ObjectOld.(*appsv1.StatefulSet)
	after, isSet := e.ObjectNew.(*appsv1.StatefulSet)
	return wasSet && isSet && before.Status.ObservedGeneration != after.Status.ObservedGeneration
}}

func inputSecrets(t *v2.Tenant) []string {
	secrets, _ := config.References(t)
	return slices.Concat(secrets, certs.SecretNames(t), certs.KESSecretNames(t), provision.SecretNames(t))
}

func inputConfigMaps(t *v2.Tenant) []string {
	_, configMaps := config.References(t)
	return slices.Concat(configMaps, certs.ConfigMapNames(t), provision.ConfigMapNames(t))
}

func secretsOf(t *v2.Tenant) []string { return append(inputSecrets(t), names.GenerationSecret(t.Name)) }

func configMapsOf(t *v2.Tenant) []string { return append(inputConfigMaps(t), names.Record(t.Name)) }

func tenantOf(_ context.Context, object client.Object) []reconcile.Request {
	name := object.GetLabels()[v2.TenantLabel]
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

func tenantsThatRead(cached client.Reader, index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		var tenants v2.TenantList
		if err := cached.List(ctx, &tenants, client.InNamespace(object.GetNamespace()), client.MatchingFields{index: object.GetName()}); err != nil {
			log.FromContext(ctx).Error(err, "cannot find the tenants that read an object", "name", object.GetName())
		}
		requests := make([]reconcile.Request, len(tenants.Items))
		for i := range tenants.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&tenants.Items[i])
		}
		return requests
	})
}

// kesProgress passes changes of a KES StatefulSet's status. Its pods are not in the cache.
var kesProgress predicate.Predicate = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	set, isSet := e.ObjectNew.(*appsv1.StatefulSet)
	return isSet && set.Labels[v2.KESLabel] != ""
}}

// Reads reports whether an edit of the Secret or ConfigMap concerns the tenant.
func Reads(t *v2.Tenant, object client.Object) bool {
	var read []string
	switch object.(type) {
	case *corev1.Secret:
		read = secretsOf(t)
	case *corev1.ConfigMap:
		read = configMapsOf(t)
	}
	return object.GetNamespace() == t.Namespace && slices.Contains(read, object.GetName())
}

// Waker brings about a pass for work that goes on between passes.
type Waker chan event.GenericEvent

// NewWaker has ample room, as the controller takes each call at once. One that is dropped waits for the next poll.
func NewWaker() Waker { return make(Waker, 256) }

// For returns a function that any goroutine may call.
func (w Waker) For(t *v2.Tenant) func() {
	wake := event.GenericEvent{Object: &v2.Tenant{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: t.Name}}}
	return func() {
		select {
		case w <- wake:
		default:
		}
	}
}
