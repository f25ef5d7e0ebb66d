package children

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// OtherOwner says whose the object is, or "" if it is the tenant's. Backups
// drop owner references, so without one the label decides.
func OtherOwner(live client.Object, tenant string) string {
	switch owner := metav1.GetControllerOf(live); {
	case owner != nil && (owner.Kind != v2.Kind || owner.Name != tenant):
		return owner.Kind + " " + owner.Name
	case owner == nil && live.GetLabels()[v2.TenantLabel] != tenant:
		return "someone else"
	}
	return ""
}

// ClaimFields makes the managers' fields Lockstep's, so that apply removes one when the spec drops it.
func ClaimFields(ctx context.Context, c client.Client, live client.Object, managers sets.Set[string]) error {
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, managers, names.FieldManager)
	if err != nil || patch == nil {
		return err
	}
	return c.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch))
}
