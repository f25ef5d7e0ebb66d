package children

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/annotations"
)

// Annotate sets one annotation or, given "", removes it. The object then shows the result.
func Annotate(ctx context.Context, c client.Client, object client.Object, key, value string) error {
	if object.GetAnnotations()[key] == value {
		return nil
	}
	patch := client.RawPatch(types.MergePatchType, annotations.Patch{Values: map[string]string{key: value}}.JSON())
	if err := c.Patch(ctx, object, patch); err != nil {
		return fmt.Errorf("write %s on %s: %w", key, object.GetName(), err)
	}
	return nil
}
