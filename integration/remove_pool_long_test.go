//go:build integration && long

package integration

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// pinSize is more than the sockets between MinIO and a slow reader can hold.
const pinSize = 24 << 20

// landIn repeats a write to a bucket without versioning until MinIO has picked that pool for it.
func landIn(tn *lab.Tenant, pool, bucket, key string, put func()) {
	tn.T.Helper()
	lab.Eventually(tn.T, key+" is in pool "+pool, func() error {
		lab.Must(tn.T, tn.S3(lab.Service).RemoveObject(context.Background(), bucket, key, minio.RemoveObjectOptions{}))
		put()
		_, err := os.Stat(filepath.Join(tn.VolumeDir("data0-"+tn.Name+"-"+pool+"-0"), bucket, key, "xl.meta"))
		return err
	})
}

// putBig writes the object that startPinned needs.
func (b blobs) putBig(pool string) {
	b.tn.T.Helper()
	landIn(b.tn, pool, blobBucket, "big", func() { b.put("big", pinSize) })
}

// pin reads an object very slowly. MinIO holds its lock in the first pool meanwhile,
// so a drain into that pool keeps running until release is called or the servers restart.
func (b blobs) pin(pod, name string) (release func()) {
	b.tn.T.Helper()
	ctx, release := context.WithCancel(context.Background())
	b.tn.T.Cleanup(release)
	object, err := b.tn.S3(pod).GetObject(ctx, blobBucket, name, minio.GetObjectOptions{})
	lab.Must(b.tn.T, err)
	_, err = io.CopyN(io.Discard, object, 1)
	lab.Must(b.tn.T, err)
	go func() {
		defer object.Close()
		for range time.Tick(time.Second) {
			if _, err := io.CopyN(io.Discard, object, 128<<10); err != nil || ctx.Err() != nil {
				return
			}
		}
	}()
	return release
}

// startPinned gets a drain of the pool going that stays on the object "big" until release is called.
// The pool's audit would wait for that object too, so it is pinned only once the pool is closed.
func (b blobs) startPinned(pool string) (release func()) {
	b.tn.T.Helper()
	pod := b.tn.Name + "-" + pool + "-0"
	finish := b.beginUploads(pod, 1)
	setDecommission(b.tn, pool, true)
	waitForUploads(b.tn, pod)
	release = b.pin(pod, "big")
	finish()
	waitMoving(b.tn, pool)
	return release
}

// waitMoving waits until a drain runs that the operator has cleared.
func waitMoving(tn *lab.Tenant, pool string) {
	tn.T.Helper()
	lab.Eventually(tn.T, "pool "+pool+" is draining", func() error {
		return lab.HasCondition(tn.Get(), v2.ConditionReconciling, "pool "+pool+" is draining")
	})
	waitDrain(tn, pool, v2.DrainRunning)
}

// patientTenant is one whose MinIO keeps an upload that is silent for a whole audit.
func patientTenant(t *testing.T, pools ...v2.Pool) *lab.Tenant {
	tn := lab.NewTenant(t, pools...)
	tn.Config = []string{"export MINIO_IDLE_TIMEOUT=10m"}
	tn.Start()
	allowDrain(tn)
	return tn
}

func TestLongPoolStaysUntilDrained(t *testing.T) {
	t.Parallel()
	a := lab.Pool("a", 1, 4)
	tn := patientTenant(t, lab.Pool("b", 2, 2), a)
	load, big := tn.StartLoadOf(drainable), newBlobs(tn)
	big.putBig("a")
	step := inOrder(t, tn)

	step("without its entry it keeps running, and its pod is replaced", func(t *testing.T, tn *lab.Tenant) {
		deletePoolEntry(tn, "a")
		tn.WaitCondition(v2.ConditionStalled, "PoolNotDrained", "pool a", "is not drained", "decommission: true")
		tn.ReplacePod("store-a-0")
		lab.Must(t, serversList(tn, "b", "a"))
		appendPools(tn, a)
		tn.WaitReady()
		lab.Eventually(t, "every drive is back", func() error { return lab.Equal("health", tn.Get().Status.HealthStatus, v2.HealthGreen) })
	})

	step("an edit waits for the drain, or until that is cancelled", func(t *testing.T, tn *lab.Tenant) {
		config := tn.Get().Status.Config
		defer big.startPinned("a")()
		if drain := waitDrain(tn, "a", v2.DrainRunning); drain.StartedAt == nil {
			t.Errorf("the drain has no start: %+v", drain)
		}
		tn.SetConfig(lab.PublicMetrics)
		tn.WaitCondition(v2.ConditionReconciling, "a change of configuration waits until the drain of pool a")
		lab.Must(t, lab.Equal("status.config", tn.Get().Status.Config, config))

		setDecommission(tn, "a", false)
		tn.WaitNewer(config.Committed)
		lab.Must(t, tn.MetricsAnswer(http.StatusOK))
		waitDrain(tn, "a", v2.DrainCancelled)
	})

	step("cancelled does not count as drained", func(t *testing.T, tn *lab.Tenant) {
		deletePoolEntry(tn, "a")
		tn.WaitCondition(v2.ConditionStalled, "PoolNotDrained", "cancelled")
		lab.Must(t, serversList(tn, "b", "a"))
	})

	step("the drain resumes, and outlives its entry and a pod of the other pool", func(t *testing.T, tn *lab.Tenant) {
		release := big.pin("store-a-0", "big")
		a.Decommission = true
		appendPools(tn, a)
		waitMoving(tn, "a")
		thaw := tn.Freeze("store-b-1", lab.MinIOBinary)
		deletePoolEntry(tn, "a")
		tn.WaitCondition(v2.ConditionStalled, "PoolNotDrained", "pool a")
		thaw()
		tn.ReplacePod("store-b-1")
		tn.WaitCondition(v2.ConditionStalled, "PoolNotDrained", "still draining")
		lab.Must(t, serversList(tn, "b", "a"))
		release()
		waitPoolGone(tn, "a")
		lab.Must(t, serversList(tn, "b"))
	})

	big.verify()
	load.Finish()
}

func TestLongPoolRemovedTheOldWay(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 4), lab.Pool("b", 2, 2))
	tn.Object.Spec.RequestAutoCert = new(true)
	tn.Start()
	allowDrain(tn)
	load, starts, pod := tn.StartLoadOf(drainable), tn.Starts(), tn.Pod("store-b-0")
	lab.Must(t, load.Fill(context.Background(), 40))

	first, _ := minioDrain(tn, "a")
	tn.MC("admin", "decommission", "start", "lab", first)
	waitDrain(tn, "a", v2.DrainComplete)
	tn.WaitReady()
	lab.Must(t, serversList(tn, "a", "b"))

	deletePoolEntry(tn, "a")
	waitPoolGone(tn, "a")
	lab.Must(t, serversList(tn, "b"))
	lab.Must(t, startedOnceSince(tn, starts))
	lab.Must(t, lab.Equal("the other pool's pod", tn.Pod("store-b-0").UID, pod.UID))
	load.Finish()
}
