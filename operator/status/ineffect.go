package status

import v2 "lockstep.local/lockstep/operator/api/v2"

// Unimplemented lists the set fields that this release cannot carry out. They
// keep a tenant from being ready.
func Unimplemented(t *v2.Tenant) []string {
	return setFields([]field{
		{"spec.prometheusOperator", t.WantsPrometheusOperator()},
	})
}

// Idle lists the set fields that do nothing, and whose loss changes nothing of how MinIO serves.
func Idle(t *v2.Tenant) []string {
	return setFields([]field{
		{"spec.console", t.Spec.Console != nil},
		{"spec.log", t.Spec.Log != nil},
		{"spec.prometheus", t.Spec.Prometheus != nil},
		{"spec.prometheusOperatorScrapeMetricsPaths", len(t.Spec.PrometheusOperatorScrapeMetricsPaths) > 0},
	})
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
