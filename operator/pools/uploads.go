package pools

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/safety"
)

const (
	// longestUpload is how long a server that is never without an upload holds a drain back.
	longestUpload = 10 * time.Minute
	countTimeout  = time.Minute
)

// openUploads follows the multipart uploads of a pool that is not closed yet. Only passes use it, apart from found.
type openUploads struct {
	count *job
	// found belongs to count while that runs.
	found int
	// counted is when a count last succeeded, and seen when one last found an upload.
	counted, seen time.Time
}

// lookForOpenUploads fills in whether closing the pool would fail a multipart upload.
//
// Nothing keeps new uploads from a pool short of closing it. So a pool that has just had one is
// taken to get more, and the count that lets it be closed must be of this very moment.
func (d *Drainer) lookForOpenUploads(in *inspection, f *safety.DrainFacts) {
	if f.Closed || f.Consent.Covers(safety.AnyBucket, minio.LostUploads) {
		return
	}
	u := &in.open
	if u.count == nil && d.Now.Sub(u.counted) >= fastPoll {
		u.count = in.background(func(ctx context.Context) (err error) {
			ctx, cancel := context.WithTimeout(ctx, countTimeout)
			defer cancel()
			u.found, err = in.drain.OpenUploads(ctx, in.drain.Pool)
			if err != nil {
				logr.FromContextOrDiscard(ctx).Info("cannot count the open multipart uploads", "error", err.Error())
			}
			return err
		})
	}
	if u.count != nil && !u.count.running() {
		if u.count.err == nil {
			u.counted = d.Now
		}
		if u.found > 0 {
			u.seen = d.Now
		}
		u.count = nil
	}
	f.OpenUploads, f.UploadsUncounted = d.Now.Sub(u.seen) < quietTime, d.Now.Sub(u.counted) >= fastPoll
}

// awaitUploads strikes off the servers on which every upload from before the pool was closed must have ended.
func (d *Drainer) awaitUploads(ctx context.Context, in *inspection) {
	if len(in.uploading) == 0 {
		return
	}
	busy, silent := d.Servers.Uploading(ctx, in.uploading)
	if d.Now.Sub(in.began) >= longestUpload {
		busy = nil
	}
	in.uploading = slices.Concat(busy, silent)
	d.Report.RequeueWithin(fastPoll)
}
