package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
)

// Services applies the tenant's Services, and deletes one that has been renamed
// once its successor exists. tls is that of the committed generation. A fault
// in one Service does not keep the others from being applied.
func (a *Applier) Services(ctx context.Context, t *v2.Tenant, tls bool) error {
	wanted, live, err := services(ctx, a.cached, t, tls)
	if err != nil {
		return err
	}
	var faults []error
	for _, want := range wanted {
		err := a.apply(ctx, want, func(live client.Object) error { return a.leaveLoadBalancer(ctx, live, want.Spec.Type) })
		faults = append(faults, withAdvice(err, t, want))
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	for _, svc := range live {
		isWanted := slices.ContainsFunc(wanted, func(want *corev1.Service) bool { return want.Name == svc.Name })
		if !isWanted && svc.Labels[v2.FeatureLabel] == "" && metav1.IsControlledBy(&svc, t) {
			if err := a.cached.Delete(ctx, &svc, client.Preconditions{UID: &svc.UID}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete Service %s: %w", svc.Name, err)
			}
		}
	}
	return nil
}

func services(ctx context.Context, reader client.Reader, t *v2.Tenant, tls bool) (wanted []*corev1.Service, live []corev1.Service, _ error) {
	var list corev1.ServiceList
	if err := reader.List(ctx, &list, client.InNamespace(t.Namespace), client.MatchingLabels{v2.TenantLabel: t.Name}); err != nil {
		return nil, nil, fmt.Errorf("list Services: %w", err)
	}
	handSet, err := handSetTypes(list.Items)
	return render.Services(t, tls, handSet), list.Items, err
}

func withAdvice(err error, t *v2.Tenant, want *corev1.Service) error {
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Taken && want.Name == t.MinIOServiceName() {
		refusal.Message += "; give this tenant's Service another name in spec.services.minio.name"
	}
	return err
}

// handSetTypes finds the Services whose type another manager has taken from us.
func handSetTypes(live []corev1.Service) (map[string]corev1.ServiceType, error) {
	types := map[string]corev1.ServiceType{}
	for _, svc := range live {
		ours, err := corev1ac.ExtractService(&svc, names.FieldManager)
		if err != nil {
			return nil, fmt.Errorf("read the managed fields of Service %s: %w", svc.Name, err)
		}
		if ours.Spec == nil || ours.Spec.Type == nil {
			types[svc.Name] = svc.Spec.Type
		}
	}
	return types, nil
}

// leaveLoadBalancer removes source ranges, which no other type accepts and
// which apply would keep if someone else set them. The type changes in the same
// write, so that the load balancer is never open to all.
func (a *Applier) leaveLoadBalancer(ctx context.Context, live client.Object, to corev1.ServiceType) error {
	svc, ok := live.(*corev1.Service)
	if !ok || svc.Spec.Type != corev1.ServiceTypeLoadBalancer || to == corev1.ServiceTypeLoadBalancer || to == "" {
		return nil
	}
	patch := client.MergeFromWithOptions(svc.DeepCopy(), client.MergeFromWithOptimisticLock{})
	svc.Spec.Type = to
	svc.Spec.LoadBalancerSourceRanges = nil
	delete(svc.Annotations, corev1.AnnotationLoadBalancerSourceRangesKey)
	return a.cached.Patch(ctx, svc, patch)
}
