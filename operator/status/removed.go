package status

import (
	"fmt"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Adopting is the reason of the Reconciling condition while minio/operator's pods are replaced.
const Adopting = "Adopting"

// Removed lists the set fields that minio/operator dropped without a successor.
func Removed(t *v2.Tenant) []string {
	fields := []field{{"spec.console", t.Spec.Console != nil}, {"spec.log", t.Spec.Log != nil}, {"spec.prometheus", t.Spec.Prometheus != nil}}
	for i, pool := range t.Spec.Pools {
		fields = append(fields, field{fmt.Sprintf("spec.pools[%d].reclaimStorage", i), pool.ReclaimStorage != nil && *pool.ReclaimStorage})
	}
	return setFields(fields)
}
