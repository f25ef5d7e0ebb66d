// Package metrics defines the agent's Prometheus metrics. Every label has a
// fixed set of values.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lockstep.local/lockstep/protocol"
)

// Metrics is one agent's set.
type Metrics struct {
	registry *prometheus.Registry
	phase    *prometheus.GaugeVec

	Generation      *prometheus.GaugeVec
	Rounds          *prometheus.CounterVec
	Pause           prometheus.Histogram
	Starts, Exits   prometheus.Counter
	MembersSeen     prometheus.Gauge
	MembersExpected prometheus.Gauge
	Messages, Bytes *prometheus.CounterVec
	APIRequests     *prometheus.CounterVec
}

// New returns the metrics, all at zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	gauge := func(name, help string) prometheus.GaugeOpts {
		return prometheus.GaugeOpts{Namespace: "lockstep", Name: name, Help: help}
	}
	counter := func(name, help string) prometheus.CounterOpts { return prometheus.CounterOpts(gauge(name, help)) }
	m := &Metrics{
		registry: registry,
		phase:    with.NewGaugeVec(gauge("phase", "1 for the pod's phase in the barrier, 0 for the others."), []string{"phase"}),
		Generation: with.NewGaugeVec(gauge("generation",
			"Number of the generation that is proposed, committed or verified for the tenant, or applied or running in this pod; 0 for none."),
			[]string{"state"}),
		Rounds: with.NewCounterVec(counter("rounds_total", "Rounds that this agent saw end."), []string{"outcome"}),
		Pause: with.NewHistogram(prometheus.HistogramOpts{
			Namespace: "lockstep", Name: "pause_seconds",
			Help:    "Time from stopping this pod's MinIO for a round until it was seen to take writes again.",
			Buckets: []float64{1, 2, 3, 4, 5, 7.5, 10, 15, 20, 30, 60, 300},
		}),
		Starts:          with.NewCounter(counter("minio_starts_total", "Starts of MinIO that this agent asked for.")),
		Exits:           with.NewCounter(counter("minio_exits_total", "Times that MinIO ended unasked.")),
		MembersSeen:     with.NewGauge(gauge("gossip_members_seen", "Members that gossip finds alive, this one included.")),
		MembersExpected: with.NewGauge(gauge("gossip_members_expected", "Members that the record names.")),
		Messages:        with.NewCounterVec(counter("gossip_messages_total", "Barrier messages."), []string{"result"}),
		Bytes:           with.NewCounterVec(counter("gossip_message_bytes_total", "Size of barrier messages before encryption."), []string{"result"}),
		APIRequests:     with.NewCounterVec(counter("api_requests_total", "Requests to the API server."), []string{"method"}),
	}
	for _, outcome := range []protocol.Outcome{protocol.Committed, protocol.Reverted, protocol.Abandoned} {
		m.Rounds.WithLabelValues(string(outcome))
	}
	m.SetPhase(protocol.PhaseWaiting)
	return m
}

// SetPhase shows the pod's phase.
func (m *Metrics) SetPhase(current protocol.Phase) {
	for _, phase := range protocol.Phases() {
		value := 0.0
		if phase == current {
			value = 1
		}
		m.phase.WithLabelValues(string(phase)).Set(value)
	}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}
