//go:build integration && long

package integration

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/lab"
)

func TestLongAStarvedServerDeniesNoObject(t *testing.T) {
	t.Parallel()
	tn := startOneShardShort(t)
	t.Run("after a crash", func(t *testing.T) {
		startStarved(tn.In(t), func() { tn.In(t).Signal("store-a-0", lab.MinIOBinary, syscall.SIGKILL) })
	})
	tn.WaitAllDrivesSeen()
	t.Run("in a new pod", func(t *testing.T) {
		startStarved(tn.In(t), func() { tn.In(t).DeletePod("store-a-0") })
	})
}

// Two servers of three can never see enough drives to be sure, and must serve all the same.
func TestLongADegradedTenantStarts(t *testing.T) {
	t.Parallel()
	tn, ctx := lab.NewTenant(t, lab.Pool("a", 3, 1)).Start(), context.Background()
	lab.Must(t, tn.S3(lab.Service).MakeBucket(ctx, "degraded", minio.MakeBucketOptions{}))
	tn.KeepUnscheduled("store-a-2")
	tn.KillPod("store-a-2")
	starts := tn.Starts()["store-a-0"]
	tn.Signal("store-a-0", lab.MinIOBinary, syscall.SIGKILL)
	lab.Eventually(t, "the server is back", func() error { return lab.Equal("starts", tn.Starts()["store-a-0"], starts+1) })
	lab.Eventually(t, "it takes a write", func() error {
		_, err := tn.S3("store-a-0").PutObject(ctx, "degraded", "key", strings.NewReader("stored"), 6, minio.PutObjectOptions{})
		return err
	})
	lab.Eventually(t, "it is ready", func() error { return lab.Equal("ready", lab.IsReady(tn.Pod("store-a-0")), true) })
}

// The agent cannot ask such a server what it sees, so the launcher alone must end the guard.
func TestLongATenantThatLocksRootOutStarts(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 1))
	tn.Config = []string{"MINIO_API_ROOT_ACCESS=off"}
	tn.Create()
	lab.Eventually(t, "both servers are verified and ready", func() error {
		rec, err := tn.ReadRecord()
		if err != nil {
			return err
		}
		return lab.Equal("serving", rec.Verified != nil && lab.IsReady(tn.Pod("store-a-0")) && lab.IsReady(tn.Pod("store-a-1")), true)
	})
	status, _, err := tn.Fetch("store-a-0", "/minio/health/cluster")
	lab.Must(t, errors.Join(err, lab.Equal("health", status, http.StatusOK)))
}
