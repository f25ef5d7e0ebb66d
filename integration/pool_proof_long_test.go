//go:build integration && long

package integration

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// The test puts files back on drained drives, since no real upload can be timed to land between the two searches.
func TestLongAPoolLeavesOnlyOnProof(t *testing.T) {
	t.Parallel()
	const bucket, late, marked, dangling = "proof", "late", "lone marker", `dangling *[1]?`
	claims := []string{"data0-store-a-0", "data0-store-a-1", "data1-store-a-0", "data1-store-a-1"}
	tn, ctx := lab.NewTenant(t, lab.Pool("a", 2, 2)).Start(), context.Background()
	s3 := tn.S3("store-a-0")
	lab.Must(t, errors.Join(s3.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}), s3.EnableVersioning(ctx, bucket)))
	put := func(key string) string {
		info, err := s3.PutObject(ctx, bucket, key, strings.NewReader(key), int64(len(key)), minio.PutObjectOptions{})
		lab.Must(t, err)
		return info.VersionID
	}
	for _, key := range []string{"moved/by/the/drain", late, dangling} {
		put(key)
	}
	version := put(marked)
	lab.Must(t, s3.RemoveObject(ctx, bucket, marked, minio.RemoveObjectOptions{}))
	lab.Must(t, s3.RemoveObject(ctx, bucket, marked, minio.RemoveObjectOptions{VersionID: version}))

	aside := t.TempDir()
	for _, claim := range claims {
		lab.Must(t, os.Mkdir(filepath.Join(aside, claim), 0o700))
		for _, key := range []string{late, marked, dangling} {
			lab.Run(t, "mv", filepath.Join(tn.VolumeDir(claim), bucket, key), filepath.Join(aside, claim))
		}
	}
	putBack := func(key string, claims ...string) {
		for _, claim := range claims {
			lab.Run(t, "mv", filepath.Join(aside, claim, key), filepath.Join(tn.VolumeDir(claim), bucket))
		}
	}
	// awaitRemoval returns once every pod has applied a new generation without the pool, and pauses the tenant.
	awaitRemoval := func(after protocol.Ref) (proposed protocol.Ref) {
		lab.Eventually(t, "the removal is proposed", func() error {
			proposed = *tn.Record().Proposed
			return lab.Equal("proposed anew, without the pool", !proposed.Is(&after) && len(proposed.Pools) == 1, true)
		})
		// The leaving pods first get some seconds to leave their Service.
		tn.Annotate(v2.PausedAnnotation, "true")
		tn.WaitApplied(int64(proposed.Number), "store-a-0", "store-a-1", "store-b-0")
		return proposed
	}

	tn.Change(func() { appendPools(tn, lab.Pool("b", 1, 4)) })
	setDecommission(tn, "a", true)
	first, rounds := awaitRemoval(protocol.Ref{}), tn.Record().Last.Number

	putBack(late, claims...)
	tn.Annotate(v2.PausedAnnotation, "")
	lab.Eventually(t, "the round ends", func() error { return lab.Equal("rounds", tn.Record().Last.Number, rounds+1) })
	last := tn.Record().Last
	lab.Must(t, lab.Equal("the round's outcome", last.Outcome, protocol.Abandoned))
	lab.Must(t, lab.Equal("a leaving pod withheld its vote", slices.ContainsFunc(last.Missing, func(pod string) bool { return strings.HasPrefix(pod, "store-a-") }), true))
	awaitRemoval(first)

	// New agents search again, and must excuse these without a further round or drain. What they cannot read, they wait for.
	putBack(marked, claims...)
	putBack(dangling, claims[1])
	unreadable := filepath.Join(tn.VolumeDir(claims[3]), "unreadable")
	lab.Must(t, os.Mkdir(unreadable, 0o700))
	tn.KillAgent("store-a-0")
	tn.KillAgent("store-a-1")
	tn.Annotate(v2.PausedAnnotation, "")
	tn.WaitCondition(v2.ConditionReconciling, "PVC "+claims[3], "cannot be searched")
	lab.Must(t, os.Remove(unreadable))
	waitPoolGone(tn, "a")
	lab.Must(t, lab.Equal("rounds", tn.Record().Last.Number, rounds+2))

	for _, key := range []string{"moved/by/the/drain", late} {
		object, err := tn.S3("store-b-0").GetObject(ctx, bucket, key, minio.GetObjectOptions{})
		lab.Must(t, err)
		content, err := io.ReadAll(object)
		lab.Must(t, errors.Join(err, lab.Equal("content", string(content), key)))
	}
}
