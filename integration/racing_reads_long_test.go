//go:build integration && long

package integration

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

// lostToReads stores new keys while a client keeps asking for each, and counts the acknowledged ones that are gone afterwards.
func lostToReads(tn *lab.Tenant, bucket string) (lost int) {
	tn.T.Helper()
	const keys = 150
	ctx, s3 := tn.T.Context(), tn.S3(lab.Service)
	lab.Must(tn.T, s3.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}))
	for i := range keys {
		key := fmt.Sprint(i)
		var stored atomic.Bool
		var readers sync.WaitGroup
		for range 2 {
			readers.Go(func() {
				for !stored.Load() {
					_, _ = s3.StatObject(ctx, bucket, key, minio.StatObjectOptions{}) // It need not be there yet.
				}
			})
		}
		_, err := s3.PutObject(ctx, bucket, key, strings.NewReader(key), int64(len(key)), minio.PutObjectOptions{})
		stored.Store(true)
		readers.Wait()
		lab.Must(tn.T, err)
		if _, err = s3.StatObject(ctx, bucket, key, minio.StatObjectOptions{}); err != nil {
			lost++
		}
	}
	tn.T.Logf("%d of %d acknowledged objects are gone", lost, keys)
	return lost
}

// awaitJoinOrRefusal lets a test count what is lost with an operator that lets the pool join.
func awaitJoinOrRefusal(tn *lab.Tenant, before int64) {
	tn.T.Helper()
	lab.Eventually(tn.T, "the pool has joined or is refused", func() error {
		tenant := tn.Get()
		return lab.Equal("either", tenant.Status.Config.Verified > before || lab.HasCondition(tenant, v2.ConditionStalled) == nil, true)
	})
}

func TestLongNoPoolJoinsInWhichAReadDestroysAWrite(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 16)).Start()
	step := inOrder(t, tn)

	step("it is refused", func(t *testing.T, tn *lab.Tenant) {
		before := tn.Get().Status.Config.Committed
		appendPools(tn, lab.Pool("b", 1, 16))
		awaitJoinOrRefusal(tn, before)
		lab.Must(t, lab.Equal("objects lost", lostToReads(tn, "refused"), 0))
		tn.WaitCondition(v2.ConditionStalled, status.EditLosesData, "in pool b,", "racing-reads-b")
	})
	step("with parity for half a set it joins, and loses nothing", func(t *testing.T, tn *lab.Tenant) {
		tn.Change(func() { tn.SetConfig("export MINIO_STORAGE_CLASS_STANDARD=EC:8") })
		lab.Must(t, errors.Join(serversList(tn, "a", "b"), lab.Equal("objects lost", lostToReads(tn, "half"), 0)))
	})
	step("less parity takes consent, and no drain moves objects into that pool", func(t *testing.T, tn *lab.Tenant) {
		tn.SetConfig()
		tn.WaitCondition(v2.ConditionStalled, status.EditLosesData, "in pool b,")
		tn.Change(func() { tn.Annotate(v2.AcceptLossAnnotation, "racing-reads-b") })
		lab.Must(t, lab.Equal("a warning", strings.Contains(strings.Join(tn.Get().Status.Warnings, ""), "in pool b,"), true))
		setDecommission(tn, "a", true)
		waitRefused(tn, "destroy objects that clients read while they move", ":reads")
		lab.Must(t, poolIsOpen(tn, "a"))
	})
}

func TestLongNoPoolJoinsAtALowParityThatMinIOHasStored(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 8)).Start()
	before := tn.Get().Status.Config.Committed
	_, err := tn.Admin(lab.Service).SetConfigKV(t.Context(), "storage_class standard=EC:2")
	lab.Must(t, err)
	appendPools(tn, lab.Pool("b", 1, 8))
	awaitJoinOrRefusal(tn, before)
	lab.Must(t, lab.Equal("objects lost", lostToReads(tn, "refused"), 0))
	lab.Must(t, lab.HasCondition(tn.Get(), v2.ConditionStalled, status.EditLosesData, "in pool b,"))

	tn.Change(func() { tn.SetConfig("export MINIO_STORAGE_CLASS_STANDARD=EC:4") })
	lab.Must(t, errors.Join(serversList(tn, "a", "b"), lab.Equal("objects lost", lostToReads(tn, "half"), 0)))
}
