package pools

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
)

const (
	// quietTime is how long a client's request counts as a sign that more will follow.
	quietTime = time.Minute
	// settingsAge is how long the buckets' settings stand in for those that MinIO fails to tell.
	settingsAge = time.Minute
)

// inspection finds out what a drain of one pool would lose, and stops the drain
// that it has cleared as soon as a client does something that this could undo.
//
// It is good only for as long as it has heard of every such request. So it ends
// with its connection, and with the operator, and the next begins from nothing.
type inspection struct {
	drain servers.Drain
	// closed says that it began after every server had closed the pool, so that no key can have come in behind its scan.
	closed bool
	began  time.Time
	wake   func()
	// background lasts as long as the inspection.
	background func(func(context.Context) error) *job
	cancel     context.CancelFunc
	deaf       <-chan error
	// uploading lists the servers that have not been seen without an upload.
	uploading []string
	open      openUploads

	settings, scan *job
	settingsAsked  time.Time

	// mu guards the rest, which jobs and the listener share with passes.
	mu      sync.Mutex
	now     time.Time
	consent safety.Consent
	build   *minio.Build
	buckets []servers.Bucket
	// settingsRead is when MinIO last told them, and settingsTook how long that took.
	settingsRead time.Time
	settingsTook time.Duration
	silent       string
	// scanFailed says that the last attempt to scan ended in an error.
	scanFailed bool
	scans      map[string]*bucketScan
	changes    map[string]map[minio.Loss]time.Time
	// cleared says that the drain may move clients' objects.
	cleared bool
}

func newInspection(ctx context.Context, drain servers.Drain, closed bool, now time.Time, wake func()) *inspection {
	ctx, cancel := context.WithCancel(ctx)
	in := &inspection{
		drain: drain, closed: closed, began: now, now: now, wake: wake, cancel: cancel,
		background: func(do func(context.Context) error) *job { return startJob(ctx, wake, do) },
		scans:      map[string]*bucketScan{}, changes: map[string]map[minio.Loss]time.Time{},
	}
	in.deaf = drain.WatchChanges(ctx, func(bucket string, loss minio.Loss) {
		if !in.noteChange(bucket, loss) {
			return
		}
		// The drain works from a listing that is some hundreds of keys ahead of it, so this is mostly in time even for that request.
		err := drain.Cancel(ctx)
		if err != nil {
			logr.FromContextOrDiscard(ctx).Info("cannot cancel a drain that would undo a client's request", "error", err.Error())
		}
		wake()
	})
	return in
}

// noteChange reports whether the drain must stop.
func (in *inspection) noteChange(bucket string, loss minio.Loss) (stop bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.changes[bucket] == nil {
		in.changes[bucket] = map[minio.Loss]time.Time{}
	}
	in.changes[bucket][loss] = in.now
	scan := in.scans[bucket]
	if scan == nil || !in.exposure().Matters(bucket, loss) {
		return false
	}
	scan.changed = true
	stop = in.cleared && scan.holding().Any
	in.cleared = in.cleared && !stop
	return stop
}

func (in *inspection) isCleared() bool {
	if in == nil {
		return false
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.cleared
}

// clear lets the drain run, unless a client has just put something at risk.
func (in *inspection) clear() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.cleared = len(in.known().Risks(true)) == 0
	return in.cleared
}

func (in *inspection) revoke() {
	if in == nil {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.cleared = false
}

// exposure needs mu, and returns as much as Matters needs.
func (in *inspection) exposure() safety.Exposure {
	return safety.Exposure{Consent: in.consent, Build: in.build, Buckets: in.buckets, Silent: in.silent}
}

// known needs mu.
func (in *inspection) known() safety.Exposure {
	e := in.exposure()
	e.Holdings, e.Changes = map[string]minio.Holding{}, map[string][]minio.Loss{}
	for bucket, scan := range in.scans {
		e.Holdings[bucket] = scan.holding()
	}
	for bucket, changes := range in.changes {
		for loss, when := range changes {
			if in.now.Sub(when) < quietTime {
				e.Changes[bucket] = append(e.Changes[bucket], loss)
			}
		}
	}
	if in.now.Sub(in.settingsRead) > settingsAge+4*in.settingsTook {
		e.Buckets = nil
	}
	return e
}

// facts returns what is known, and which keys are not yet.
func (in *inspection) facts() (safety.Exposure, string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.known(), in.unchecked()
}

// refresh reads the buckets' settings again, since MinIO tells nobody when versioning is suspended.
func (in *inspection) refresh(now time.Time, consent safety.Consent) {
	in.mu.Lock()
	in.now, in.consent = now, consent
	due := now.Sub(in.settingsAsked) >= max(fastPoll, 3*in.settingsTook)
	in.mu.Unlock()
	if due && !in.settings.running() {
		in.settingsAsked = now
		in.settings = in.background(in.readSettings)
	}
}

func (in *inspection) readSettings(ctx context.Context) error {
	began := time.Now()
	in.mu.Lock()
	build, moving := in.build, in.cleared
	in.mu.Unlock()
	var err error
	if build == nil {
		build, err = in.readBuild(ctx)
	}
	var buckets []servers.Bucket
	if err == nil {
		buckets, err = in.drain.BucketSettings(ctx)
	}
	var system minio.Holding
	// Closing the pool moves MinIO's own files, so what is known of them must be recent until the drain runs.
	checkSystem := err == nil && !moving && build.Has(minio.StaleCopies)
	if checkSystem {
		system, err = in.readSystem(ctx)
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	if err != nil {
		logr.FromContextOrDiscard(ctx).Info("cannot ask MinIO about its buckets", "error", err.Error())
		in.silent = "MinIO has not told its release and the settings of its buckets; the operator's log has the cause"
		return err
	}
	// No buckets at all are an answer too.
	in.build, in.buckets, in.silent = build, append([]servers.Bucket{}, buckets...), ""
	in.settingsRead, in.settingsTook = in.now, time.Since(began)
	if checkSystem {
		in.scans[minio.SystemBucket] = &bucketScan{found: system, done: true}
	}
	in.noteSettings()
	return nil
}

func (in *inspection) readBuild(ctx context.Context) (*minio.Build, error) {
	ctx, cancel := context.WithTimeout(ctx, settingsAge)
	defer cancel()
	build, err := in.drain.Build(ctx)
	return &build, err
}

func (in *inspection) readSystem(ctx context.Context) (minio.Holding, error) {
	// MinIO reads one file after another, and there is one for each user, key and bucket.
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	return in.drain.SystemHolding(ctx, in.drain.Pool)
}

// lacksAny reports whether one of the buckets has been deleted.
func (in *inspection) lacksAny(buckets []servers.Bucket) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	present := map[string]bool{}
	for _, bucket := range in.buckets {
		present[bucket.Name] = true
	}
	return slices.ContainsFunc(buckets, func(bucket servers.Bucket) bool { return !present[bucket.Name] })
}
