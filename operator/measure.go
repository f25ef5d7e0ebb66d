package operator

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"lockstep.local/lockstep/operator/metrics"
)

// serveMetrics adds ours to controller-runtime's.
func (r *Reconciler) serveMetrics(mgr manager.Manager) error {
	return errors.Join(ctrlmetrics.Registry.Register(&r.metrics), ctrlmetrics.Registry.Register(metrics.Leader(mgr.Elected())))
}

// measure shows Prometheus the status that the pass has written.
func (p *pass) measure(complete bool) {
	snapshot := metrics.Snapshot{Status: p.tenant.Status}
	if complete {
		snapshot.Record, snapshot.Committed = &p.publisher.Record, p.publisher.Generation(p.publisher.Record.Committed)
	}
	p.metrics.Show(client.ObjectKeyFromObject(p.tenant), snapshot)
}
