package publish

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/render"
)

// ApplyMetadata gives the record and the Secret their owner and the
// propagated keys. Their data is compared and swapped, which apply cannot do.
func (p *Publisher) ApplyMetadata(ctx context.Context, applier *children.Applier) error {
	if p.Record.Pending() != nil {
		return nil // A write to the record would fail an agent's.
	}
	record, secret := &corev1.ConfigMap{ObjectMeta: render.Meta(p.Tenant, p.configMap.Name)}, &corev1.Secret{ObjectMeta: render.Meta(p.Tenant, p.secret.Name)}
	if err := p.applyMetadata(ctx, applier, p.configMap, record, &p.Memory.recordMetadata); err != nil {
		return err
	}
	return p.applyMetadata(ctx, applier, p.secret, secret, &p.Memory.secretMetadata)
}

func (p *Publisher) applyMetadata(ctx context.Context, applier *children.Applier, live, want client.Object, last *string) error {
	includes := func(has, wants map[string]string) bool {
		return labels.SelectorFromValidatedSet(wants).Matches(labels.Set(has))
	}
	complete := metav1.IsControlledBy(live, p.Tenant) && includes(live.GetLabels(), want.GetLabels()) && includes(live.GetAnnotations(), want.GetAnnotations())
	appliedBefore := slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == names.FieldManager && e.Operation == metav1.ManagedFieldsOperationApply
	})
	// Keys that an earlier apply set may have to go.
	wanted := fmt.Sprintf("%s %q %q", live.GetUID(), want.GetLabels(), want.GetAnnotations())
	if complete && (!appliedBefore || *last == wanted) {
		return nil
	}
	if err := applier.Apply(ctx, want); err != nil {
		return err
	}
	*last = wanted
	return nil
}
