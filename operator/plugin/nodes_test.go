package plugin

import (
	"context"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

func TestStatusSaysWhetherTheOperatorRuns(t *testing.T) {
	for _, c := range []struct {
		holder  string
		renewed time.Duration
		runs    bool
	}{{"pod", time.Second, true}, {"pod", time.Minute, false}, {"", time.Second, false}} {
		tenant := tenantWith()
		tenant.Status.OperatorNamespace, tenant.Status.LastUpdateTime = "system", new(metav1.NewTime(time.Now().Add(-5*time.Hour)))
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: v2.OperatorLease},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &c.holder, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(time.Now().Add(-c.renewed)))},
		}
		one, _ := run(t, tenant, "status store", lease)
		all, _ := run(t, tenant, "status", lease)
		if !strings.Contains(one, "last changed 5h ago") || strings.Contains(one, "NOT RUNNING") == c.runs || strings.Contains(all, "not running") == c.runs {
			t.Errorf("%+v:\n%s%s", c, one, all)
		}
	}
}

func TestReplaceServerTakesOnlyWhatStatusOffers(t *testing.T) {
	gone := v2.DownServer{Pod: "p", Node: "n", State: v2.NodeDeleted, Claims: []string{"data"}}
	silent, other := gone, gone
	silent.State, other.Pod = v2.NodeUnreachable, "q"
	for _, c := range []struct {
		server     v2.DownServer
		node, says string
		code       int
	}{
		{gone, "", "PVC data will be deleted", 0},
		{gone, "n", "is still on node n", ExitError},
		{silent, "", "kubectl taint node n ", ExitError},
		{other, "", "does not know", ExitError},
	} {
		tenant := tenantWith()
		tenant.Status.DownServers = []v2.DownServer{c.server}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", Labels: map[string]string{v2.TenantLabel: "store"}}, Spec: corev1.PodSpec{NodeName: c.node}}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "data"}}
		if out, code := run(t, tenant, "replace-server p", pod, claim); code != c.code || !strings.Contains(out, c.says) {
			t.Errorf("%+v: exit code %d: %s", c, code, out)
		}
	}
}

func TestReplaceServerOutwaitsAStatusThatHasNotSeenItsAnnotations(t *testing.T) {
	for reason, want := range map[string]int{status.NodeGone: ExitPending, status.InvalidSpec: ExitStalled} {
		tenant := tenantWith(status.Stall(status.NodeGone, "before"))
		tenant.Status.DownServers = []v2.DownServer{{Pod: "p", Node: "n", State: v2.NodeDeleted, Claims: []string{"data"}}}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", Labels: map[string]string{v2.TenantLabel: "store"}}}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "data"}}
		calls := interceptor.Funcs{Patch: func(ctx context.Context, c client.WithWatch, _ client.Object, _ client.Patch, _ ...client.PatchOption) error {
			status.SetConditions(tenant, []*status.Finding{status.Stall(reason, "after")})
			return c.Update(ctx, tenant)
		}}
		if out, code := runThrough(t, calls, tenant, "replace-server p --wait --timeout 50ms", pod, claim); code != want {
			t.Errorf("%s: exit code %d: %s", reason, code, out)
		}
	}
}
