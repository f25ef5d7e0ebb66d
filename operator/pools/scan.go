package pools

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/servers"
)

// A bucket that holds the drain back is scanned again after rescanRest, or after three times the length of its scan.
const rescanRest = 5 * time.Second

// bucketScan reads what the pool holds of one bucket, and goes on where it was after an error.
type bucketScan struct {
	// former is what the scan before it found, which stands until this one is done.
	found, former minio.Holding
	after         string
	keys          int
	done          bool
	began, ended  time.Time
	// overwritable says that keys may have been overwritten behind it, and changed that some were deleted, tagged or locked.
	overwritable, changed bool
}

// holds reports whether the scan speaks of the keys as they are now.
func (s *bucketScan) holds() bool {
	overtaken := (s.overwritable && s.found.Null) || (s.changed && s.found.Any)
	return s.done && !overtaken
}

func (s *bucketScan) holding() minio.Holding {
	if s.done {
		return s.found
	}
	return s.found.With(s.former)
}

// noteSettings needs mu. While a bucket's keys may be overwritten, any of them may leave a stale copy behind the scan.
func (in *inspection) noteSettings() {
	for _, bucket := range in.buckets {
		scan := in.scans[bucket.Name]
		if scan != nil && in.overwritable(bucket) {
			scan.overwritable = true
		}
	}
}

func (in *inspection) overwritable(bucket servers.Bucket) bool {
	return bucket.Unversioned && in.exposure().Matters(bucket.Name, minio.LostOverwrites)
}

// unscanned needs mu. It lists the buckets whose keys are not known well enough to let a drain run.
func (in *inspection) unscanned() (buckets []servers.Bucket) {
	e := in.exposure()
	for _, bucket := range in.buckets {
		matters := slices.ContainsFunc(minio.Losses, func(loss minio.Loss) bool { return loss.DependsOnKeys() && e.Matters(bucket.Name, loss) })
		scan := in.scans[bucket.Name]
		if matters && (scan == nil || !scan.holds()) {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}

// unchecked needs mu.
func (in *inspection) unchecked() string {
	left := in.unscanned()
	if len(left) == 0 {
		return ""
	}
	if in.scanFailed {
		return "the operator cannot read the metadata of objects from the drives; its log has the cause"
	}
	keys := 0
	for _, scan := range in.scans {
		keys += scan.keys
	}
	return fmt.Sprintf("the operator is reading what a drain would lose from the drives (%d keys so far, %d buckets to go)", keys, len(left))
}

// dueForScan needs mu. Scanning a bucket that is at risk again and again is how the operator learns that its owner has acted.
func (in *inspection) dueForScan() (due []servers.Bucket) {
	atRisk := map[string]bool{}
	for _, buckets := range in.known().Risks(in.closed) {
		for _, bucket := range buckets {
			atRisk[bucket] = true
		}
	}
	rested := func(bucket servers.Bucket) bool {
		scan := in.scans[bucket.Name]
		if scan == nil || !scan.done {
			return true
		}
		// Until the pool is closed, the other risks do not depend on what it holds.
		return (in.closed || len(scan.found.Losses) > 0) && in.now.Sub(scan.ended) >= max(rescanRest, 3*scan.ended.Sub(scan.began))
	}
	due = slices.DeleteFunc(in.unscanned(), func(bucket servers.Bucket) bool { return atRisk[bucket.Name] })
	for _, bucket := range in.buckets {
		if atRisk[bucket.Name] && rested(bucket) {
			due = append(due, bucket)
		}
	}
	return due
}

// scanKeys sees to it that the scans which are due go on.
func (in *inspection) scanKeys() {
	in.mu.Lock()
	var due []servers.Bucket
	if in.build != nil {
		due = in.dueForScan()
	}
	in.mu.Unlock()
	if len(due) == 0 || in.scan.running() {
		return
	}
	in.scan = in.background(func(ctx context.Context) error {
		for _, bucket := range due {
			err := in.scanBucket(ctx, bucket)
			if err != nil {
				logr.FromContextOrDiscard(ctx).Info("cannot read the metadata of objects", "error", err.Error())
				return err
			}
		}
		return nil
	})
}

func (in *inspection) scanBucket(ctx context.Context, bucket servers.Bucket) error {
	in.mu.Lock()
	scan := in.scans[bucket.Name]
	if scan == nil || scan.done {
		next := &bucketScan{began: in.now, overwritable: in.overwritable(bucket)}
		if scan != nil {
			next.former = scan.found
		}
		scan, in.scans[bucket.Name] = next, next
	}
	after := scan.after
	in.mu.Unlock()
	for {
		page, err := in.drain.ScanBucket(ctx, in.drain.Pool, bucket.Name, after)
		in.notePage(scan, page, err)
		after = page.Last
		if err != nil || after == "" {
			return err
		}
	}
}

func (in *inspection) notePage(scan *bucketScan, page servers.Page, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.scanFailed = err != nil
	if err == nil {
		scan.found, scan.after, scan.keys = scan.found.With(page.Holding), page.Last, scan.keys+page.Keys
		scan.done, scan.ended = page.Last == "", in.now
	}
}
