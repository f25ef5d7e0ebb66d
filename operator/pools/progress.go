package pools

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
)

// room does what MinIO does not: it compares the pool's data with the room in
// the pools that take it. Used space overstates the data if drives share a file
// system, and the scanner's count lags, so room is lacking only if both say so,
// and tight if the first does. Each result is "" or the sizes.
func (d *Drainer) room(ctx context.Context, s subject) (lacking, tight string) {
	var room uint64
	for _, pool := range d.Plan.With(Member) {
		state := d.states[d.indexOf(pool.Name)]
		if pool.Name != s.Name && !pool.unwanted() && state.Drain == minio.NotDrained {
			room += uint64(max(state.Free, 0))
		}
	}
	used := uint64(max(s.state.Total-s.state.Free, 0))
	if room > 0 && used <= room {
		return "", ""
	}
	stored, err := servers.Ask(ctx, d.Servers, s.listed.Pod(0), servers.AskTimeout, servers.Admin.StoredBytes)
	sizes := fmt.Sprintf("pool %s uses %s, and the pools that stay and take writes have %s free", s.Name, humanize.IBytes(used), humanize.IBytes(room))
	if err != nil || room == 0 || stored > room {
		return sizes, ""
	}
	return "", sizes
}

// describe returns a member's drain for the Tenant's status, or nil if it has none.
func describe(s subject) *v2.DrainStatus {
	shown := &v2.DrainStatus{ObjectsMoved: s.state.ObjectsMoved, ObjectsFailed: s.state.ObjectsFailed, BytesMoved: s.state.BytesMoved}
	if !s.state.Started.IsZero() {
		shown.StartedAt = &metav1.Time{Time: s.state.Started.Truncate(time.Second)}
	}
	const closed = "MinIO reads from the pool but puts no new object there, until it is drained and removed"
	switch s.state.Drain {
	case minio.NotDrained:
		if !s.flagged() {
			return nil
		}
		shown.State = v2.DrainPending
	case minio.DrainRunning:
		shown.State = v2.DrainRunning
		if used := s.state.Total - s.state.FreeAtStart; used > 0 {
			shown.Percent = int32(min(max(100*float64(s.state.Free-s.state.FreeAtStart)/float64(used), 0), 99))
		}
	case minio.DrainCancelled:
		shown.State, shown.Message = v2.DrainCancelled, closed
		if s.stamp.Stage != "" {
			shown.State = cmp.Or(s.removal.ended, v2.DrainPending)
		}
	case minio.DrainFailed:
		shown.State, shown.Message = v2.DrainFailed, closed
	case minio.DrainComplete:
		shown.State, shown.Percent = v2.DrainComplete, 100
		if s.stamp.Remains != "" {
			shown.State, shown.Percent, shown.Message = v2.DrainPending, 0, closed
		} else if !s.unwanted() {
			shown.Message = "the pool is empty and takes no new object; set decommission: true or delete its entry"
		}
	}
	return shown
}

// Describe returns status.pools. drains is a Result's Status; where that is
// nil, what the status said before stands.
func (p *Plan) Describe(drains map[string]*v2.DrainStatus, sets map[string]*appsv1.StatefulSet) []v2.PoolStatus {
	before := map[string]v2.PoolStatus{}
	for _, pool := range p.tenant.Status.Pools {
		before[pool.Name] = pool
	}
	described := make([]v2.PoolStatus, 0, len(p.Pools))
	for _, pool := range p.Pools {
		entry := p.entry(pool)
		s := v2.PoolStatus{Name: pool.Name, SSName: entry.StatefulSet, State: v2.PoolNotCreated, Servers: int32(entry.Servers), Drain: drains[pool.Name]}
		if sets[entry.StatefulSet] != nil {
			s.State = v2.PoolCreated
		}
		if pool.Role != Removed && p.record.Verified != nil && p.record.Verified.Pools.Index(pool.Name) >= 0 {
			s.State = v2.PoolInitialized
		}
		for i := range entry.Servers {
			if p.pods.Ready(entry.Pod(i)) && pool.Role != Removed {
				s.ReadyServers++
			}
		}
		switch {
		case pool.Role == Leaving:
			s.Drain = &v2.DrainStatus{State: v2.DrainComplete, Percent: 100}
		case pool.Role == Removed:
			s.Drain = &v2.DrainStatus{State: v2.DrainRemoved, Message: "this entry has no effect, and may be deleted"}
		case pool.Role == Member && drains == nil:
			s.Drain = before[pool.Name].Drain
		}
		described = append(described, s)
	}
	return described
}
