package operator

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// series returns the values by name and labels, without the tenant's own.
func (w *world) series() map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	w.must(registry.Register(&w.reconciler.metrics))
	families, err := registry.Gather()
	w.must(err)
	all := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := []string{strings.TrimPrefix(family.GetName(), "lockstep_")}
			for _, label := range m.GetLabel() {
				if label.GetName() != "namespace" && label.GetName() != "tenant" {
					name = append(name, label.GetValue())
				}
			}
			all[strings.Join(name, " ")] = m.GetGauge().GetValue()
		}
	}
	return all
}

func (w *world) wantSeries(wanted map[string]float64) {
	w.t.Helper()
	all := w.series()
	for name, value := range wanted {
		if got, found := all[name]; !found || got != value {
			w.t.Errorf("%s is not %v in %v", name, value, all)
		}
	}
}

func TestMetricsFollowATenantUntilItIsGone(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.wantSeries(map[string]float64{
		"tenant_condition Ready InEffect": 1, "tenant_waiting_seconds": 0, "tenant_barrier idle": 1, "tenant_health green": 1, "pool_ready_servers a": 2,
	})
	w.frozen = []string{"t-a-1"}
	w.setConfig("A=1")
	w.until(v2.ConditionReconciling, "Staging")
	w.wantSeries(map[string]float64{
		"tenant_condition Reconciling Staging": 1, "tenant_barrier waiting": 1, "tenant_barrier idle": 0, "tenant_generation proposed": 2, "tenant_generation committed": 1,
	})
	want(w, "waiting", w.series()["tenant_waiting_seconds"] > 0, true)
	w.annotate(v2.PausedAnnotation, "true")
	w.until(v2.ConditionReconciling, "Paused")
	w.wantSeries(map[string]float64{"tenant_barrier held": 1})

	w.must(w.api.Delete(t.Context(), w.tenant()))
	w.reconcile()
	want(w, "series", len(w.series()), 0)
}
