package render

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// DisruptionBudget builds a pool's budget, which allows one eviction or none.
// It is per pool because pools share nodes, and no erasure set spans two.
func DisruptionBudget(t *v2.Tenant, pool protocol.Pool, allowOne bool) *policyv1.PodDisruptionBudget {
	needed, selector := pool.Servers, map[string]string{v2.TenantLabel: t.Name, v2.PoolLabel: pool.Name}
	if allowOne {
		// The evicted pod's successor does not count until the operator says so. So the budget allows no second eviction while that is down.
		needed, selector[v2.CaughtUpLabel] = needed-1, "true"
	}
	return &policyv1.PodDisruptionBudget{ObjectMeta: Meta(t, pool.StatefulSet), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:     &metav1.LabelSelector{MatchLabels: selector},
		MinAvailable: new(intstr.FromInt(needed)),
		// A broken pod must not keep its node from being drained.
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}}
}
