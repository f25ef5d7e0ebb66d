package operator

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/render"
)

// It would be deleted again at once, and the garbage collector could then take its pods.
func TestADeletedStatefulSetDoesNotComeBackFromAnOldCopy(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	old, tenant := &appsv1.StatefulSet{}, w.tenant()
	w.exists("t-a", old)
	w.must(w.api.Delete(t.Context(), old.DeepCopy()))

	set := render.StatefulSet(tenant, tenant.Spec.Pools[0], tenant.Spec.Image, render.Options{}, old)
	err := children.New(w.api, w.api).Apply(t.Context(), set)
	want(w, "a conflict", apierrors.IsConflict(err), true)
	want(w, "it exists", w.exists("t-a", &appsv1.StatefulSet{}), false)
}
