package status

import (
	"fmt"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Idle lists the set fields that do nothing, and whose loss changes nothing of how MinIO serves.
func Idle(t *v2.Tenant) []string {
	paths := len(t.Spec.PrometheusOperatorScrapeMetricsPaths) > 0 && !t.WantsPrometheusOperator()
	windows := t.ManualRestart() && len(t.Spec.Restart.Windows) > 0
	return setFields(append(removedBlocks(t), field{"spec.prometheusOperatorScrapeMetricsPaths", paths}, field{"spec.restart.windows", windows}))
}

// Removed lists the set fields that minio/operator dropped without a successor.
func Removed(t *v2.Tenant) []string {
	fields := removedBlocks(t)
	for i, pool := range t.Spec.Pools {
		fields = append(fields, field{fmt.Sprintf("spec.pools[%d].reclaimStorage", i), pool.ReclaimStorage != nil && *pool.ReclaimStorage})
	}
	return setFields(fields)
}

func removedBlocks(t *v2.Tenant) []field {
	return []field{{"spec.console", t.Spec.Console != nil}, {"spec.log", t.Spec.Log != nil}, {"spec.prometheus", t.Spec.Prometheus != nil}}
}

type field struct {
	path string
	set  bool
}

func setFields(fields []field) []string {
	var paths []string
	for _, f := range fields {
		if f.set {
			paths = append(paths, f.path)
		}
	}
	return paths
}
