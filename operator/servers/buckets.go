package servers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	s3 "github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/lifecycle"
	"github.com/minio/minio-go/v7/pkg/notification"
	"golang.org/x/sync/errgroup"

	"lockstep.local/lockstep/internal/minio"
)

const (
	// parallelReads is low, because MinIO asks every drive for each of them.
	parallelReads = 4
	readTimeout   = 30 * time.Second
	pageKeys      = 500
)

// Bucket is what a bucket's settings mean to a drain.
type Bucket struct {
	Name string
	// Unversioned says that a write replaces the object under some or all of its keys.
	Unversioned bool
	// ExpiresVersions says that it keeps versions, and has a lifecycle rule that expires current ones.
	ExpiresVersions bool
}

// BucketSettings takes a few calls for each bucket.
func (s server) BucketSettings(ctx context.Context) ([]Bucket, error) {
	listCtx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	names, err := s.Buckets(listCtx)
	if err != nil {
		return nil, fmt.Errorf("list buckets: %w", err)
	}
	buckets := make([]Bucket, len(names))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, name := range names {
		reads.Go(func() error {
			bucket, err := s.bucketSettings(ctx, name)
			if err == nil {
				buckets[i] = bucket
			} else if !bucketIsGone(err) {
				return fmt.Errorf("read the settings of bucket %s: %w", name, err)
			}
			return nil
		})
	}
	err = reads.Wait()
	return slices.DeleteFunc(buckets, func(b Bucket) bool { return b.Name == "" }), err
}

func bucketIsGone(err error) bool { return s3.ToErrorResponse(err).Code == "NoSuchBucket" }

func (s server) bucketSettings(ctx context.Context, name string) (Bucket, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	versioning, err := s.s3.GetBucketVersioning(ctx, name)
	bucket := Bucket{Name: name, Unversioned: !versioning.Enabled() || len(versioning.ExcludedPrefixes) > 0 || versioning.ExcludeFolders}
	if err != nil || versioning.Status == "" {
		return bucket, err
	}
	rules, err := s.s3.GetBucketLifecycle(ctx, name)
	if s3.ToErrorResponse(err).Code == "NoSuchLifecycleConfiguration" {
		return bucket, nil
	}
	if err != nil {
		return bucket, err
	}
	bucket.ExpiresVersions = slices.ContainsFunc(rules.Rules, func(rule lifecycle.Rule) bool {
		expires := !rule.Expiration.IsDaysNull() || !rule.Expiration.IsDateNull()
		return rule.Status == "Enabled" && expires && !rule.Expiration.DeleteAll.IsEnabled()
	})
	return bucket, nil
}

// Page is what a pool holds of some of a bucket's keys.
type Page struct {
	minio.Holding
	Keys int
	// Last is where the next page begins, or "" if there is none.
	Last string
}

// ScanBucket looks at the next keys of a bucket on the drives.
func (s server) ScanBucket(ctx context.Context, pool int, bucket, after string) (Page, error) {
	keys, err := s.nextKeys(ctx, bucket, after)
	if err != nil && !bucketIsGone(err) {
		return Page{}, fmt.Errorf("list bucket %s: %w", bucket, minio.WithoutURL(err))
	}
	found := make([]minio.Holding, len(keys))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, key := range keys {
		reads.Go(func() (err error) {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			found[i], err = s.Holding(ctx, pool, bucket, key)
			return err
		})
	}
	err = reads.Wait()
	page := Page{Keys: len(keys)}
	for _, holding := range found {
		page.Holding = page.With(holding)
	}
	if len(keys) == pageKeys {
		page.Last = keys[pageKeys-1]
	}
	return page, err
}

// nextKeys lists versions, because a key behind a delete marker is moved too.
func (s server) nextKeys(ctx context.Context, bucket, after string) (keys []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 10*readTimeout)
	defer cancel()
	for version := range s.s3.ListObjectsIter(ctx, bucket, s3.ListObjectsOptions{Recursive: true, WithVersions: true, StartAfter: after}) {
		switch {
		case version.Err != nil:
			return nil, version.Err
		case version.Key == after, len(keys) > 0 && version.Key == keys[len(keys)-1]:
		case len(keys) == pageKeys:
			return keys, nil
		default:
			keys = append(keys, version.Key)
		}
	}
	// The listing ends without an error when its context does.
	return keys, ctx.Err()
}

// exposingEvents are the requests that change an object in the pool where it is, even if that is closed.
var exposingEvents = []string{
	"s3:ObjectRemoved:Delete", "s3:ObjectRemoved:DeleteMarkerCreated",
	"s3:ObjectCreated:PutTagging", "s3:ObjectCreated:PutRetention", "s3:ObjectCreated:PutLegalHold",
}

// WatchChanges calls changed for each request, to any server, that a drain might
// undo. It sends the cause once the context or the connection has ended.
func (s server) WatchChanges(ctx context.Context, changed func(bucket string, exposes minio.Loss)) <-chan error {
	ended := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		for news := range s.s3.ListenNotification(ctx, "", "", exposingEvents) {
			if news.Err != nil {
				ended <- fmt.Errorf("listen for changes: %w", news.Err)
				return
			}
			for _, event := range news.Records {
				// What a lifecycle rule has deleted, it deletes again.
				if !strings.HasPrefix(event.Source.UserAgent, "Internal: [ILM") {
					changed(event.S3.Bucket.Name, exposedBy(event))
				}
			}
		}
		ended <- errors.New("MinIO stopped telling of changes")
	}()
	return ended
}

func exposedBy(event notification.Event) minio.Loss {
	switch {
	case strings.Contains(event.EventName, "ObjectRemoved"):
		return minio.LostDeletes
	case strings.HasSuffix(event.EventName, "PutTagging"):
		return minio.LostTags
	}
	return minio.LostLocks
}
