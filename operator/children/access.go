package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
)

// Access applies the ServiceAccount, Role and RoleBinding of the agents in the
// named pods. An account that someone else made is used and left untouched.
func (a *Applier) Access(ctx context.Context, t *v2.Tenant, pods []string) error {
	err := a.Apply(ctx, render.ServiceAccount(t))
	if refusal, ok := errors.AsType[*Refusal](err); err != nil && (!ok || !refusal.Taken) {
		return err
	}
	if err := a.Apply(ctx, render.Role(t, pods)); err != nil {
		return err
	}
	var live corev1.PodList
	if err := a.cached.List(ctx, &live, client.InNamespace(t.Namespace), client.MatchingLabels{v2.TenantLabel: t.Name}); err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	var inUse []string
	for _, pod := range live.Items {
		if slices.Contains(pods, pod.Name) {
			inUse = append(inUse, pod.Spec.ServiceAccountName)
		}
	}
	return a.Apply(ctx, render.RoleBinding(t, inUse))
}
