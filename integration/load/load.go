// Package load is an S3 client that shows what an application would see: it
// never retries, counts failures, and reads back every acknowledged write.
package load

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

const (
	// Interval is the time between two requests. They are sent on schedule,
	// whether or not earlier ones have been answered.
	Interval = 100 * time.Millisecond
	// Timeout is how long a request may take before it counts as failed.
	Timeout = 10 * time.Second

	bucket = "load"
	// MinIO keeps small objects inside their metadata, and large ones in files of their own.
	smallObject, largeObject = 4 << 10, 600 << 10
)

// ErrLost marks an acknowledged write that is gone or reads back changed.
var ErrLost = errors.New("an acknowledged write is lost")

var errNotFound = fmt.Errorf("%w: not found", ErrLost)

type object struct {
	key string
	sum [sha256.Size]byte
}

// Load is a stream of writes and reads, and the memory of what was acknowledged.
type Load struct {
	client   *minio.Client
	stop     func()
	inFlight sync.WaitGroup

	mu       sync.Mutex
	written  []object
	requests []request
	// open holds when each request in flight was sent.
	open map[int]time.Time
}

// New makes the bucket, if it is missing.
func New(ctx context.Context, client *minio.Client) (*Load, error) {
	err := client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{})
	if err != nil && minio.ToErrorResponse(err).Code != minio.BucketAlreadyOwnedByYou {
		return nil, fmt.Errorf("making bucket %s: %w", bucket, err)
	}
	return &Load{client: client, stop: func() {}, open: map[int]time.Time{}}, nil
}

// Fill writes n objects as fast as it can, outside the counts of requests.
func (l *Load) Fill(ctx context.Context, n int) error {
	return each(n, func(i int) error { return l.write(ctx, i) })
}

// Start sends two writes, then a read of an earlier write, and so on until Stop.
func (l *Load) Start() { l.StartEvery(Interval) }

// StartEvery is Start at another pace, for a test that does not time its outages.
func (l *Load) StartEvery(interval time.Duration) {
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.inFlight.Go(func() {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		for n := 0; ; n++ {
			l.inFlight.Go(func() { l.send(n) })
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
	return summarize(slices.Clone(l.requests), len(l.written))
}

// Verify reads every acknowledged write through client, which may have newer
// credentials, and compares checksums. It also fails if an object was hidden
// from a read under load while the tenant was otherwise serving. During a
// pause such a read is one more failed request: see ReadBack.
func (l *Load) Verify(ctx context.Context, client *minio.Client) error {
	if _, err := l.ReadBack(ctx, client); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.requests {
		sameOutage := func(other request) bool {
			return other.err != nil && !errors.Is(other.err, ErrLost) && other.sent.Sub(r.sent).Abs() < Timeout
		}
		if errors.Is(r.err, errNotFound) && !slices.ContainsFunc(l.requests, sameOutage) {
			return fmt.Errorf("outside any pause, though it reads back now: %w", r.err)
		}
	}
	return nil
}

// ReadBack is Verify for a tenant that has been without half its drives. MinIO
// then denies having an object that one of the others missed, where it should
// say that it cannot tell. hidden lists such answers.
func (l *Load) ReadBack(ctx context.Context, client *minio.Client) (hidden []error, err error) {
	l.mu.Lock()
	written, requests := l.written, l.requests
	l.mu.Unlock()
	if len(written) == 0 {
		return nil, errors.New("no write was acknowledged, so there is nothing to verify")
	}
	for _, r := range requests {
		if errors.Is(r.err, errNotFound) {
			hidden = append(hidden, r.err)
		} else if errors.Is(r.err, ErrLost) {
			return nil, r.err
		}
	}
	return hidden, each(len(written), func(i int) error { return read(ctx, client, written[i]) })
}

func (l *Load) send(n int) {
	l.mu.Lock()
	written, r := l.written, request{sent: time.Now()}
	l.open[n] = r.sent
	l.mu.Unlock()

	if n%3 == 2 && len(written) > 0 {
		r.err = read(context.Background(), l.client, written[mathrand.IntN(len(written))])
	} else {
		r.err = l.write(context.Background(), n)
	}
	r.took = time.Since(r.sent)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(l.requests, r)
	delete(l.open, n)
}

func (l *Load) write(ctx context.Context, n int) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	size := smallObject
	if n%50 == 0 {
		size = largeObject
	}
	data := make([]byte, size)
	_, _ = rand.Read(data) // documented never to fail
	o := object{key: rand.Text(), sum: sha256.Sum256(data)}
	if _, err := l.client.PutObject(ctx, bucket, o.key, bytes.NewReader(data), int64(size), minio.PutObjectOptions{}); err != nil {
		return fmt.Errorf("writing: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.written = append(l.written, o)
	return nil
}

func read(ctx context.Context, client *minio.Client, o object) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	// It tells a server that is slow from an address that is silent.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{ConnectDone: func(_, _ string, err error) { connected.Store(err == nil) }})
	body, _, _, err := minio.Core{Client: client}.GetObject(ctx, bucket, o.key, minio.GetObjectOptions{})
	if code := minio.ToErrorResponse(err).Code; code == minio.NoSuchKey || code == minio.NoSuchBucket {
		return fmt.Errorf("%w: %s: %s", errNotFound, o.key, code)
	}
	if err != nil {
		return fmt.Errorf("reading (made a connection: %t): %w", connected.Load(), err)
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return fmt.Errorf("reading: %w", err)
	}
	if sha256.Sum256(data) != o.sum {
		return fmt.Errorf("%w: %s has another checksum", ErrLost, o.key)
	}
	return nil
}

func each(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(4)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
