package heal

import (
	"context"
	"slices"
	"time"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/catchup"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

const (
	// uploadLife is how long MinIO keeps a multipart upload by default.
	uploadLife = 24 * time.Hour
	// firstRedial is short, because MinIO heals from the moment that it has joined its peers.
	firstRedial = 50 * time.Millisecond
)

// WatchHeals builds again the pod's copies that MinIO's own heals garble, for a server that has been away.
//
// An upload that began without this pod also ends without it, perhaps long after the
// catch-up. MinIO heals it a second later, and garbles the copy if that was of a small object.
func (h *Healer) WatchHeals(ctx context.Context, server Server) {
	ctx, cancel := context.WithTimeout(ctx, uploadLife)
	defer cancel()
	for began := time.Now(); ; {
		admin, err := server.Dial()
		if err == nil {
			err = admin.WatchHeals(ctx, h.Pod, func(healed minio.Healed) {
				if err := h.rebuildGarbled(ctx, server, admin, healed); err != nil {
					h.Log.Warn("a healed copy is left to the next catch-up", "error", err)
				}
			})
		}
		if minio.IsLockedOut(err) || sleep(ctx, min(max(time.Since(began)/20, firstRedial), longestRetry)) != nil {
			return
		}
	}
}

// rebuildGarbled only lets its own copy raise the suspicion. As in a catch-up, the peers' copies decide.
func (h *Healer) rebuildGarbled(ctx context.Context, server Server, admin Admin, healed minio.Healed) error {
	objects := []drives.Object{{Bucket: healed.Bucket, Key: healed.Key}}
	pool := slices.IndexFunc(server.Pools, func(p protocol.Pool) bool { return p.Has(h.Pod) })
	for drive := range server.Pools[pool].Drives {
		garbled := false
		if err := h.Drives.Read(ctx, drive, objects, func(c drives.Copy) { garbled = digestOf(c, time.Time{}).Garbled }); err != nil {
			return err
		}
		if !garbled {
			continue
		}
		s := &setJob{
			job:   &job{Config: h.Config, peers: h.peers, server: server, began: time.Now()},
			Walk:  catchup.Walk{Drive: drive, Whole: healed.Whole, Agents: healed.Whole},
			admin: admin, found: minio.Audit{Spreads: map[minio.Spread]int64{}}, folders: map[drives.Object]int{},
		}
		if err := s.findPlaces(); err != nil {
			return err
		}
		return s.repair(ctx, objects)
	}
	return nil
}
