//go:build integration && long

package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/tags"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

// These tests are about what a drain does to clients' objects.

func isRefused(tn *lab.Tenant) bool {
	return lab.HasCondition(tn.Get(), v2.ConditionStalled, status.DrainUnsafe) == nil
}

func waitClosedOrRefused(tn *lab.Tenant, pool string) {
	tn.T.Helper()
	lab.Eventually(tn.T, "the pool is closed or its drain refused", func() error {
		return lab.Equal("either", isRefused(tn) || poolIsOpen(tn, pool) != nil, true)
	})
}

func TestLongNoDrainUndoesOverwritesOrDropsTags(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 4)).Start()
	client := tn.NewLoadOf(load.Mix{Buckets: []load.Bucket{load.Unversioned}, Tags: true})
	keys := client.Keys(load.Unversioned, 1500)
	lab.Must(t, client.Put(t.Context(), keys...))
	tn.Change(func() { appendPools(tn, lab.Pool("b", 1, 4)) })

	// Up to the check of the objects, this also holds for an operator that drains.
	setDecommission(tn, "a", true)
	waitClosedOrRefused(tn, "a")
	lab.Must(t, client.Put(t.Context(), keys...))
	lab.Within(t, 5*time.Minute, "the drain has ended or is refused", func() error {
		return lab.Equal("either", isRefused(tn) || statefulSetGone(tn, "a") == nil, true)
	})
	client.Check("store-b-0")

	waitRefused(tn, "put old content back", "drop the tags of objects, in bucket load-unversioned", "enable versioning", v2.WriteOnceAnnotation, "pgsty/silo")
	lab.Must(t, poolIsOpen(tn, "a"))
}

func TestLongSlowUploadsOutlastNoDrain(t *testing.T) {
	t.Parallel()
	tn := patientTenant(t, lab.Pool("a", 1, 4), lab.Pool("b", 1, 4))
	client := tn.NewLoadOf(drainable).Via("store-b-0")
	var uploads sync.WaitGroup
	var acknowledged atomic.Int32
	for i, key := range client.Keys(load.WriteOnce, 80) {
		uploads.Go(func() {
			if client.PutSlowly(t.Context(), key, time.Duration(10+i)*time.Second) == nil {
				acknowledged.Add(1)
			}
		})
	}
	setDecommission(tn, "a", true)
	uploads.Wait()
	waitPoolGone(tn, "a")
	t.Logf("%d of 80 uploads were acknowledged", acknowledged.Load())
	client.Check("store-b-0")
	lab.Must(t, lab.Equal("acknowledged uploads", acknowledged.Load(), 80))
}

func TestLongNoPoolIsClosedOnOpenMultipartUploads(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2)).Start()
	client := tn.NewLoadOf(load.Mix{Buckets: []load.Bucket{load.Versioned}})
	uploads, err := client.BeginUploads(t.Context(), client.Keys(load.Versioned, 3)...)
	lab.Must(t, err)
	tn.Change(func() { appendPools(tn, lab.Pool("b", 1, 4)) })

	// Up to the end of the uploads, this also holds for an operator that closes the pool.
	setDecommission(tn, "a", true)
	waitClosedOrRefused(tn, "a")
	lab.Must(t, client.CompleteUploads(t.Context(), uploads...))
	waitRefused(tn, "fail the multipart uploads", anyUpload)

	lab.Within(t, 5*time.Minute, "the drain goes on by itself", func() error { return statefulSetGone(tn, "a") })
	waitPoolGone(tn, "a")
	client.Check("store-b-0")
}

// describeVersions returns all that a client can learn of each version in a bucket.
func describeVersions(tn *lab.Tenant, bucket string) map[string]string {
	tn.T.Helper()
	ctx, s3, described := tn.T.Context(), minio.Core{Client: tn.S3(lab.Service)}, map[string]string{}
	for version := range s3.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Recursive: true, WithVersions: true}) {
		lab.Must(tn.T, version.Err)
		name := version.Key + " " + version.VersionID
		described[name] = fmt.Sprint(version.LastModified, version.IsLatest, version.IsDeleteMarker)
		if version.IsDeleteMarker {
			continue
		}
		body, _, header, err := s3.GetObject(ctx, bucket, version.Key, minio.GetObjectOptions{VersionID: version.VersionID, Checksum: true})
		lab.Must(tn.T, err)
		content, err := io.ReadAll(body)
		lab.Must(tn.T, errors.Join(err, body.Close()))
		for _, ofRequest := range []string{"Date", "X-Amz-Request-Id", "X-Amz-Id-2", "X-Ratelimit-Limit", "X-Ratelimit-Remaining"} {
			header.Del(ofRequest)
		}
		described[name] += fmt.Sprintf(" %v %q", header, content)
	}
	return described
}

func putText(tn *lab.Tenant, bucket, key, text string, options minio.PutObjectOptions) {
	tn.T.Helper()
	plain := tn.S3(lab.Service)
	s3, err := minio.New(plain.EndpointURL().Host, &minio.Options{Creds: credentials.NewStaticV4(tn.User, tn.Password, ""), TrailingHeaders: true})
	lab.Must(tn.T, err)
	_, err = s3.PutObject(tn.T.Context(), bucket, key, bytes.NewReader([]byte(text)), int64(len(text)), options)
	lab.Must(tn.T, err)
}

func wantVersions(tn *lab.Tenant, bucket string, before map[string]string) {
	tn.T.Helper()
	diff := cmp.Diff(before, describeVersions(tn, bucket))
	if diff != "" {
		tn.T.Fatalf("bucket %s has changed:\n%s", bucket, diff)
	}
}

func TestLongADrainUnderLoadKeepsEverything(t *testing.T) {
	t.Parallel()
	tn := patientTenant(t, lab.Pool("a", 4, 1))
	ctx, s3 := t.Context(), tn.S3(lab.Service)
	client := tn.StartLoadOf(drainable)
	lab.Must(t, client.Fill(ctx, 200))
	lab.Must(t, s3.MakeBucket(ctx, "locked", minio.MakeBucketOptions{ObjectLocking: true}))
	putText(tn, "locked", "odd/[a]*? key", "first", minio.PutObjectOptions{
		UserMetadata: map[string]string{"colour": "red"}, ContentType: "text/x-first", CacheControl: "no-cache", Checksum: minio.ChecksumCRC32C,
		Mode: minio.Compliance, RetainUntilDate: time.Now().Add(time.Hour), LegalHold: minio.LegalHoldEnabled,
	})
	putText(tn, "locked", "odd/[a]*? key", "second", minio.PutObjectOptions{})
	putText(tn, "locked", "deleted", "hidden", minio.PutObjectOptions{})
	lab.Must(t, s3.RemoveObject(ctx, "locked", "deleted", minio.RemoveObjectOptions{}))
	before := describeVersions(tn, "locked")

	a := lab.Pool("a", 4, 1)
	a.Decommission = true
	tn.Edit(func(t *v2.Tenant) { t.Spec.Pools = []v2.Pool{a, lab.Pool("b", 2, 2)} })
	lab.Within(t, 5*time.Minute, "pool a is removed", func() error { return statefulSetGone(tn, "a") })
	waitPoolGone(tn, "a")
	wantVersions(tn, "locked", before)
	client.Finish()
}

// The drain stands on the bucket blobs meanwhile, so it has yet to reach the buckets that come later in the alphabet.
func TestLongWhatClientsDoDuringADrain(t *testing.T) {
	t.Parallel()
	tn := patientTenant(t, lab.Pool("b", 1, 4), lab.Pool("a", 1, 4))
	ctx, s3, big := t.Context(), tn.S3(lab.Service), newBlobs(tn)
	big.putBig("a")
	for _, bucket := range []string{"kept", "doomed"} {
		lab.Must(t, s3.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}))
	}
	for _, key := range []string{"deleted", "tagged"} {
		landIn(tn, "a", "kept", key, func() { putText(tn, "kept", key, "from before versioning", minio.PutObjectOptions{}) })
	}
	lab.Must(t, errors.Join(s3.EnableVersioning(ctx, "kept"), s3.EnableVersioning(ctx, "doomed")))
	release := big.startPinned("a")
	step := inOrder(t, tn)
	stops := func(tn *lab.Tenant, texts ...string) {
		waitRefused(tn, texts...)
		lab.Eventually(tn.T, "MinIO's drain has stopped", func() error {
			_, drain := minioDrain(tn, "a")
			return lab.Equal("it runs", !drain.StartTime.IsZero(), false)
		})
	}

	step("a new bucket has nothing in the closed pool, so the drain goes on", func(t *testing.T, tn *lab.Tenant) {
		_, before := minioDrain(tn, "a")
		lab.Must(t, s3.MakeBucket(ctx, "new", minio.MakeBucketOptions{}))
		putText(tn, "new", "key", "first", minio.PutObjectOptions{})
		putText(tn, "new", "key", "second", minio.PutObjectOptions{UserTags: map[string]string{"a": "b"}})
		lab.Consistently(t, 8*time.Second, "the same drain runs", func() error {
			_, drain := minioDrain(tn, "a")
			return lab.Equal("its start", drain.StartTime.Equal(before.StartTime), true)
		})
	})
	step("suspended versioning stops it", func(t *testing.T, tn *lab.Tenant) {
		lab.Must(t, s3.SuspendVersioning(ctx, "kept"))
		stops(tn, "overwritten meanwhile, in bucket kept (")
		lab.Must(t, s3.EnableVersioning(ctx, "kept"))
		waitMoving(tn, "a")
	})
	step("a delete stops it", func(t *testing.T, tn *lab.Tenant) {
		lab.Must(t, s3.RemoveObject(ctx, "kept", "deleted", minio.RemoveObjectOptions{}))
		stops(tn, "undo the deletes that clients are sending, in bucket kept (")
		tn.Annotate(v2.DrainMayLoseAnnotation, "kept:deletes")
		waitMoving(tn, "a")
	})
	step("a tag stops it, until it is gone", func(t *testing.T, tn *lab.Tenant) {
		tag, err := tags.NewTags(map[string]string{"a": "b"}, true)
		lab.Must(t, errors.Join(err, s3.PutObjectTagging(ctx, "kept", "tagged", tag, minio.PutObjectTaggingOptions{})))
		stops(tn, "drop the tags of objects, in bucket kept (")
		lab.Must(t, s3.RemoveObjectTagging(ctx, "kept", "tagged", minio.RemoveObjectTaggingOptions{}))
		waitMoving(tn, "a")
	})
	step("a deleted bucket does not hang it", func(t *testing.T, tn *lab.Tenant) {
		kept, fresh := describeVersions(tn, "kept"), describeVersions(tn, "new")
		lab.Must(t, s3.RemoveBucket(ctx, "doomed"))
		release()
		waitPoolGone(tn, "a")
		wantVersions(tn, "kept", kept)
		wantVersions(tn, "new", fresh)
	})
	big.verify()
}

func TestLongADrainBegunWithMCIsChecked(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 4)).Start()
	ctx, s3 := t.Context(), tn.S3(lab.Service)
	for _, bucket := range []string{"plain", "tagged"} {
		lab.Must(t, s3.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}))
		for i := range 20 {
			options := minio.PutObjectOptions{}
			if bucket == "tagged" {
				options.UserTags = map[string]string{"a": "b"}
			}
			putText(tn, bucket, fmt.Sprint(i), "old", options)
		}
	}
	tagged := describeVersions(tn, "tagged")
	tn.Change(func() { appendPools(tn, lab.Pool("b", 1, 4)) })
	step := inOrder(t, tn)

	step("it is cancelled before it drops a tag", func(_ *testing.T, tn *lab.Tenant) {
		pool, _ := minioDrain(tn, "a")
		tn.MC("admin", "decommission", "start", "lab", pool)
		waitRefused(tn, "overwritten meanwhile, in bucket plain, tagged (", "drop the tags of objects, in bucket tagged (")
		wantVersions(tn, "tagged", tagged)
		lab.Consistently(tn.T, names.DrainLease+10*time.Second, "no agent blames the operator", func() error {
			return lab.Equal("Events", len(tn.Events("DrainUnwatched")), 0)
		})
	})
	step("versioning does not cover what was overwritten since the pool was closed", func(t *testing.T, tn *lab.Tenant) {
		putText(tn, "plain", "19", "new", minio.PutObjectOptions{})
		lab.Must(t, errors.Join(s3.EnableVersioning(ctx, "plain"), s3.EnableVersioning(ctx, "tagged")))
		overwritten := describeVersions(tn, "plain")
		tn.Annotate(v2.DrainMayLoseAnnotation, "tagged:tags")
		waitRefused(tn, "would bring back an older copy of a key that has since been overwritten or deleted, in bucket plain (")
		wantVersions(tn, "plain", overwritten)
	})
	step("it goes on by itself, and keeps the settings that were made meanwhile", func(t *testing.T, tn *lab.Tenant) {
		tn.MC("rb", "--force", "lab/plain")
		waitDrain(tn, "a", v2.DrainComplete)
		deletePoolEntry(tn, "a")
		waitPoolGone(tn, "a")
		versioning, err := tn.S3(lab.Service).GetBucketVersioning(ctx, "tagged")
		lab.Must(t, errors.Join(err, lab.Equal("versioning is enabled", versioning.Enabled(), true), lab.Equal("versions", len(describeVersions(tn, "tagged")), 20)))
	})
}

func TestLongADrainStopsWithoutTheOperator(t *testing.T) {
	tn := patientTenant(t, lab.Pool("b", 1, 4), lab.Pool("a", 1, 4))
	big := newBlobs(tn)
	big.putBig("a")
	release := big.startPinned("a")
	_, began := minioDrain(tn, "a")
	lab.Consistently(t, names.DrainLease+10*time.Second, "a drain that is watched runs on", func() error {
		_, drain := minioDrain(tn, "a")
		return lab.Equal("its start", drain.StartTime.Equal(began.StartTime), true)
	})
	start := lab.StopOperator(t)
	lab.Eventually(t, "the agent has cancelled the drain", func() error {
		_, drain := minioDrain(tn, "a")
		return lab.Equal("it runs", !drain.StartTime.IsZero(), false)
	})
	lab.Eventually(t, "it says so", func() error { return lab.Equal("an Event", len(tn.Events("DrainUnwatched")) > 0, true) })
	release()
	start()
	waitPoolGone(tn, "a")
	big.verify()
}
