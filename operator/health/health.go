// Package health fills in the status fields that say how MinIO's drives are.
package health

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/heal"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	timeout = 2 * time.Second
	// A tenant that is not green is asked again after a tenth of the time that
	// it has been so, but not sooner than this.
	minGap = time.Second
)

// Memory remembers when MinIO was last asked, and in which state.
type Memory struct {
	generation protocol.ID
	// spec is the Tenant's metadata.generation. An edit that adds a pool is judged by the parity, so it needs a fresh answer.
	spec       int64
	serving    []string
	since, due time.Time
	silent     bool
	// parity outlasts a pass that writes no status, since edits are judged by it.
	parity *int32
	// DrivesUnwell says that the last answer showed a drive offline or healing.
	DrivesUnwell bool
}

// Checker serves one pass. Servers and Healer are nil while MinIO cannot be asked.
type Checker struct {
	Servers *servers.Servers
	Healer  *heal.Healer
	// Interval is how often a green tenant is asked. Zero means status.IdlePoll.
	Interval time.Duration
	Memory   *Memory
}

// Check asks MinIO if that is due, and fills in the health fields that minio/operator had.
func (c Checker) Check(ctx context.Context, seen snapshot.Snapshot, report *status.Report) error {
	s, rec, last := report.Status, seen.Record, c.Memory
	if !slices.ContainsFunc(rec.Members(), seen.Pods.Ready) {
		s.HealthStatus, s.HealthMessage, s.DrivesOnline = v2.HealthRed, "Service Unavailable", 0
		s.QuorumMargin, s.DegradedServers = nil, nil
		*last = Memory{}
		return nil
	}
	running := c.Servers
	if running == nil || len(running.Serving()) == 0 {
		return nil
	}
	serving := running.Serving()
	if last.generation != running.Generation.ID || last.spec != seen.Tenant.Generation || !slices.Equal(last.serving, serving) {
		*last = Memory{generation: running.Generation.ID, spec: seen.Tenant.Generation, serving: serving, since: seen.Now}
	}
	if seen.Now.Before(last.due) {
		s.Parity = cmp.Or(last.parity, s.Parity)
		report.RequeueWithin(last.due.Sub(seen.Now))
		return nil
	}
	storage, err := servers.Ask(ctx, running, serving[rand.IntN(len(serving))], timeout, servers.Admin.Storage)
	// One slow answer from a busy server says nothing of the tenant.
	firstSilence := err != nil && !last.silent
	last.silent = err != nil
	if firstSilence {
		report.RequeueWithin(minGap)
		return nil
	}
	usage := s.Usage
	if err != nil {
		log.FromContext(ctx).Info("cannot ask MinIO about its drives", "error", err.Error())
		s.HealthStatus, s.HealthMessage = v2.HealthYellow, "MinIO does not answer the operator"
		s.QuorumMargin, s.DegradedServers = nil, nil
	} else {
		setHealth(s, storage, running.Generation.Pools)
		last.parity, last.DrivesUnwell = s.Parity, storage.Offline+storage.Healing > 0
	}
	gap := min(max(seen.Now.Sub(last.since)/10, minGap), status.IdlePoll)
	switch {
	case s.HealthStatus == v2.HealthGreen:
		gap = cmp.Or(c.Interval, status.IdlePoll)
		last.since = seen.Now.Add(gap)
	case err != nil: // A server that hangs must not use up this tenant's worker.
		gap = max(gap, 5*timeout)
	}
	last.due = seen.Now.Add(gap)
	report.RequeueWithin(gap)
	if err != nil || c.Healer == nil {
		return nil
	}
	if err := c.Healer.SawDrives(ctx, storage.Drives); err != nil || equality.Semantic.DeepEqual(usage, s.Usage) {
		return err
	}
	// The tenant is not idle, so one more write spares the next operator work.
	return c.Healer.Checkpoint(ctx)
}

func setHealth(s *v2.TenantStatus, storage minio.Storage, list protocol.Pools) {
	s.DrivesOnline, s.DrivesOffline, s.DrivesHealing, s.WriteQuorum = storage.Online, storage.Offline, storage.Healing, 0
	s.Parity, s.QuorumMargin, s.DegradedServers = new(int32(storage.Parity)), new(storage.Margin), degradedServers(storage, list)
	for _, pool := range list {
		pool.Parity = storage.Parity
		s.WriteQuorum = max(s.WriteQuorum, int32(pool.WriteQuorum()))
	}
	switch {
	case !storage.Writable:
		s.HealthStatus, s.HealthMessage = v2.HealthRed, "Service Unavailable"
	case storage.Offline > 0:
		s.HealthStatus, s.HealthMessage = v2.HealthYellow, "Reduced Availability"
	case storage.Healing > 0:
		s.HealthStatus, s.HealthMessage = v2.HealthYellow, "Healing"
	default:
		s.HealthStatus, s.HealthMessage = v2.HealthGreen, ""
	}
	// Sizes drift even on an idle tenant, so they are rewritten only when one
	// has moved by a hundredth of the capacity.
	moved := func(was int64, is uint64) bool {
		return max(was-int64(is), int64(is)-was) > int64(storage.RawCapacity/100)
	}
	if storage.Offline == 0 && (moved(s.Usage.RawCapacity, storage.RawCapacity) || moved(s.Usage.RawUsage, storage.RawUsed)) {
		s.Usage = v2.Usage{
			Capacity: int64(storage.Capacity), Usage: int64(storage.Used), RawCapacity: int64(storage.RawCapacity), RawUsage: int64(storage.RawUsed),
		}
	}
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
