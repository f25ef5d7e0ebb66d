package operator

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/metrics"
	"lockstep.local/lockstep/protocol"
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

// degradedServers lists the servers that have a drive offline or healing.
func degradedServers(storage minio.Storage, list protocol.Pools) []v2.ServerStatus {
	if storage.Offline+storage.Healing == 0 {
		return nil
	}
	var degraded []v2.ServerStatus
	for i, pool := range list {
		for server := range pool.Servers {
			s := v2.ServerStatus{Pod: pool.Pod(server)}
			for drive := range pool.Drives {
				switch d := storage.Drives[minio.SlotOf(list, i, server, drive)]; {
				case !d.Online:
					s.DrivesOffline++
				case d.Healing:
					s.DrivesHealing++
					s.ObjectsHealed, s.ObjectsToHeal = s.ObjectsHealed+d.Heal.Done, s.ObjectsToHeal+d.Heal.Total
				}
			}
			if s.DrivesOffline+s.DrivesHealing > 0 {
				degraded = append(degraded, s)
			}
		}
	}
	return degraded
}
