package heal

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/minio"
)

const lookupsAtOnce = 8

// rejoin is one return of the pod's server.
type rejoin struct {
	Config
	peers  *peers
	tenant Tenant
	pool   int
	// own holds the erasure set of each of the pod's drives that has copies.
	own map[int]minio.Set
	// since is before the first write that the pod missed, and began before its MinIO starts again.
	since, began time.Time

	// failed holds the drives that did not answer. They are not asked again, so that one that hangs delays the others once.
	failed  sync.Map
	dropped atomic.Int64
}

// supersededCopy is a copy on one of the pod's drives, and the write that has replaced it on the others.
type supersededCopy struct {
	drives.Superseded
	drive int
	by    minio.Write
}

// discardServed is for writes that may have failed halfway, when the older copies can be all that is left to read.
func (r *rejoin) discardServed(ctx context.Context, peer Peer, writes []minio.Write) error {
	for batch := range slices.Chunk(writes, batchSize) {
		copiesOf := map[minio.Write][]supersededCopy{}
		for _, c := range r.superseded(ctx, batch) {
			copiesOf[c.by] = append(copiesOf[c.by], c)
		}
		var mu sync.Mutex
		var proven []supersededCopy
		var lookups errgroup.Group
		lookups.SetLimit(lookupsAtOnce)
		for w, copies := range copiesOf {
			lookups.Go(func() error {
				call, cancel := context.WithTimeout(ctx, callTimeout)
				defer cancel()
				serves, err := peer.Serves(call, w)
				if serves {
					mu.Lock()
					defer mu.Unlock()
					proven = append(proven, copies...)
				}
				return err
			})
		}
		if err := lookups.Wait(); err != nil {
			return err
		}
		r.discard(ctx, proven)
	}
	return ctx.Err()
}

// superseded returns the copies from before the return whose only version is an older null version.
// A copy with any other version stays, because that version still needs its shard.
func (r *rejoin) superseded(ctx context.Context, writes []minio.Write) (found []supersededCopy) {
	// A key that is not a clean path could name the folder of another.
	writes = slices.DeleteFunc(slices.Clone(writes), func(w minio.Write) bool { return !fs.ValidPath(w.Bucket + "/" + objectOf(w).Key) })
	objects := make([]drives.Object, len(writes))
	for i, w := range writes {
		objects[i] = objectOf(w)
	}
	var mu sync.Mutex
	r.onEachDrive(ctx, func(ctx context.Context, drive int) error {
		next := 0
		return r.Drives.Read(ctx, drive, objects, func(c drives.Copy) {
			w, o := writes[next], objects[next]
			next++
			versions, _ := minio.ParseVersions(c.Meta) // A copy that cannot be read has no version, and stays.
			if len(versions) != 1 || !versions[0].IsNull() || versions[0].Modified >= w.Modified || !c.Written.Before(r.began) {
				return
			}
			s := drives.Superseded{Outdated: drives.Outdated{Object: o, File: c.File}}
			if v := versions[0]; v.Needed > 0 && !v.Inline {
				s.Data = v.DataDir.String()
			}
			mu.Lock()
			defer mu.Unlock()
			found = append(found, supersededCopy{s, drive, w})
		})
	})
	return found
}

func (r *rejoin) discard(ctx context.Context, copies []supersededCopy) {
	byDrive := map[int][]drives.Superseded{}
	for _, c := range copies {
		byDrive[c.drive] = append(byDrive[c.drive], c.Superseded)
	}
	r.dropped.Add(int64(len(copies)))
	r.onEachDrive(ctx, func(ctx context.Context, drive int) error {
		if byDrive[drive] == nil {
			return nil
		}
		return r.Drives.Discard(ctx, drive, byDrive[drive])
	})
}

func (r *rejoin) onEachDrive(ctx context.Context, do func(ctx context.Context, drive int) error) {
	var all sync.WaitGroup
	for drive := range r.own {
		if _, failed := r.failed.Load(drive); failed {
			continue
		}
		all.Go(func() {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			if err := do(call, drive); err != nil && ctx.Err() == nil {
				r.failed.Store(drive, true)
				r.Log.Warn("a drive's overwritten copies are left to the catch-up", "error", err)
			}
		})
	}
	all.Wait()
}

// objectOf is the reverse of keyOf.
func objectOf(w minio.Write) drives.Object {
	if folder, isFolder := strings.CutSuffix(w.Key, "/"); isFolder {
		return drives.Object{Bucket: w.Bucket, Key: folder + folderSuffix}
	}
	return drives.Object{Bucket: w.Bucket, Key: w.Key}
}
