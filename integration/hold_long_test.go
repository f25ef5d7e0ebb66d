//go:build integration && long

package integration

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	"lockstep.local/lockstep/internal/names"
)

// It has the machine to itself, since a starved MinIO keeps a held client waiting past its timeout.
func TestLongHoldConnections(t *testing.T) {
	tn := lab.NewTenant(t, fourServers())
	holdWithTLS(tn.Object)
	tn.Start().WaitAllDrivesSeen()

	t.Run("clients that never retry see no error", func(t *testing.T) {
		tn := tn.In(t)
		loads := []lab.Load{tn.NewLoadWith(load.Everything, load.Fresh), tn.NewLoadWith(load.Everything, load.KeepAlive)}
		for _, l := range loads {
			l.Start()
			l.AwaitCalm()
		}
		before := tn.Snapshot()
		tn.Change(configChange(tn).edit)
		lab.Must(t, before.Restarted(1))
		for _, l := range loads {
			l.AwaitCalm()
			l.FinishWithoutFailures()
		}
	})

	t.Run("an upload that outlasts the drain fails, and leaves nothing", func(t *testing.T) {
		tn, ctx := tn.In(t), context.Background()
		const part = 1 << 20
		s3 := tn.S3(leaderPod)
		lab.Must(t, s3.MakeBucket(ctx, "slow", minio.MakeBucketOptions{}))
		body, feed := io.Pipe()
		result := make(chan error, 1)
		go func() {
			_, err := s3.PutObject(ctx, "slow", "object", body, 2*part, minio.PutObjectOptions{DisableMultipart: true})
			_ = body.Close()
			result <- err
		}()
		_, err := feed.Write(make([]byte, part))
		lab.Must(t, err)
		tn.Change(configChange(tn).edit)
		_, _ = feed.Write(make([]byte, part))
		lab.Must(t, lab.Equal("the upload failed", <-result != nil, true))
		_, err = s3.StatObject(ctx, "slow", "object", minio.StatObjectOptions{})
		lab.Must(t, lab.Equal("the object", minio.ToErrorResponse(err).Code, minio.NoSuchKey))
	})

	t.Run("the hold and the freeze end without the agent", func(t *testing.T) {
		tn := tn.In(t)
		c := configChange(tn)
		reachStarting(tn, anchorPod, c.edit)
		lab.Eventually(t, followerPod+" has started", func() error {
			return lab.Equal("it runs", tn.Servers()[followerPod].Generation, tn.Record().Committed.ID)
		})
		thaw := tn.Freeze(followerPod, names.AgentBinary)
		lab.Eventually(t, followerPod+" serves clients", func() error { return servesGeneration(tn, tn.Record().Committed, followerPod) })
		thaw()
		c.await(tn)
	})
}

// The harness fails any test in which such a process opens a socket or a file on a drive before its commit.
func TestLongAProcessStartedAheadWaitsForTheCommit(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, fourServers()).Start()
	tn.WaitAllDrivesSeen()
	l, before, c := tn.StartLoad(), tn.Snapshot(), configChange(tn)
	resume := reachApplying(tn, anchorPod, c.edit)
	waiting := func() error {
		return lab.Equal("pods with a waiting process", fmt.Sprint(tn.WaitingAhead()), "[store-a-0 store-a-1 store-a-2]")
	}
	lab.Eventually(t, "the others have loaded the next MinIO", waiting)
	tn.KillAgent(followerPod)
	lab.Eventually(t, "the new agent has applied it", func() error { return agentMetric(tn, followerPod, `lockstep_phase{phase="applied"}`, 1) })
	lab.Eventually(t, "they still wait", waiting)
	lab.Must(t, before.Restarted(0))
	l.FinishWithoutFailures()

	resume()
	c.await(tn)
	lab.Must(t, before.Restarted(1))
	lab.Must(t, lab.Equal("processes that still wait", len(tn.WaitingAhead()), 0))
}
