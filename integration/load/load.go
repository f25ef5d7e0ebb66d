// Package load is an S3 workload that shows what an application would see. It
// never retries, counts failed requests, and records every answer in a history,
// which must be one that a store without faults could have given.
package load

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// Interval is the time between two requests. They are sent on schedule,
	// whether or not earlier ones have been answered.
	Interval = 100 * time.Millisecond
	// Timeout is how long a request may take before it counts as failed.
	Timeout = 10 * time.Second
)

// Bucket names one of the load's buckets, and so says how its keys are treated.
type Bucket string

const (
	// WriteOnce has no versioning. Its keys are never overwritten, deleted or tagged anew.
	WriteOnce Bucket = "load"
	// Unversioned has no versioning, and its keys change.
	Unversioned Bucket = "load-unversioned"
	// Versioned keeps every version and delete marker of its keys.
	Versioned Bucket = "load-versioned"
)

// Mix says which buckets a load makes, whether its objects have tags, and whether its traffic deletes keys.
type Mix struct {
	Buckets       []Bucket
	Tags, Deletes bool
	// Brief leaves out the uploads that take seconds.
	Brief bool
}

var (
	// Everything is the mix of a test that has no reason to choose another.
	Everything = Mix{Buckets: []Bucket{WriteOnce, Unversioned, Versioned}, Tags: true, Deletes: true}
	// Restartable is what survives "mc admin service restart". That can destroy a key without
	// versioning in the middle of an overwrite. While its servers then miss each other's
	// drives, they acknowledge versions that no listing shows, and deletes that do not last.
	Restartable = Mix{Buckets: []Bucket{WriteOnce}}
	// Drainable is what MinIO's decommission can carry to another pool.
	Drainable = Mix{Buckets: []Bucket{WriteOnce, Versioned}}
)

// Load is a client, and the history of all that it was told.
type Load struct {
	client *minio.Client
	*workload
}

// workload is what the clients of one load share.
type workload struct {
	mix Mix
	// prefix keeps the keys apart from those of other loads on the same tenant.
	prefix   string
	history  history
	stop     func()
	inFlight sync.WaitGroup

	mu       sync.Mutex
	folders  []*folder
	requests []request
	uploads  Uploads
	absences []Absence
	// quirks are those that the last check met.
	quirks map[Quirk]int
	// open holds when each request in flight was sent.
	open map[int]time.Time
}

// New makes the mix's buckets, if they are missing.
func New(ctx context.Context, client *minio.Client, mix Mix) (*Load, error) {
	for _, bucket := range mix.Buckets {
		err := client.MakeBucket(ctx, string(bucket), minio.MakeBucketOptions{})
		if minio.ToErrorResponse(err).Code == minio.BucketAlreadyOwnedByYou {
			err = nil
		}
		if err == nil && bucket == Versioned {
			err = client.EnableVersioning(ctx, string(bucket))
		}
		if err != nil {
			return nil, fmt.Errorf("making bucket %s: %w", bucket, err)
		}
	}
	return &Load{client, &workload{mix: mix, prefix: strings.ToLower(rand.Text()[:6]), stop: func() {}, open: map[int]time.Time{}}}, nil
}

// Via returns the same load, with the same history, sending through another client.
func (l *Load) Via(client *minio.Client) *Load { return &Load{client, l.workload} }

// Start sends requests until Stop.
func (l *Load) Start() { l.StartEvery(Interval) }

// StartEvery is Start at another pace, for a test that does not time its outages.
func (l *Load) StartEvery(interval time.Duration) {
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.inFlight.Go(func() {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		traffic := traffic{Load: l}
		for n := 0; ; n++ {
			traffic.send(n)
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
			}
		}
	})
}

// Stop waits for the requests in flight.
func (l *Load) Stop() Report {
	l.stop()
	l.inFlight.Wait()
	return l.Report()
}

// Report describes the requests that have ended.
func (l *Load) Report() Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	report := summarize(slices.Clone(l.requests), l.history.acknowledged())
	report.Uploads, report.Quirks = l.uploads, l.quirks
	return report
}
