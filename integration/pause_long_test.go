//go:build integration && long

package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// It has the machine to itself, since a starved MinIO takes longer over a request than a stop may wait.
func TestLongRestartsThatNoClientNotices(t *testing.T) {
	tn := lab.NewTenant(t, fourServers())
	tn.Object.Spec.Image = lab.LoadImage(t, "lab.local/unnoticed:1", lab.MinIORelease(t, lab.MinIO2024December))
	tn.Start().WaitAllDrivesSeen()

	t.Run("a new image", func(t *testing.T) {
		tn := tn.In(t)
		failsNoRequest(tn, func() { tn.Change(func() { useImage(tn, lab.MinIOImage) }) })
	})

	t.Run("a client that keeps its connections", func(t *testing.T) {
		tn := tn.In(t)
		l := tn.NewLoadWith(brief, load.KeepAlive)
		l.Start()
		l.AwaitCalm()
		configChange(tn).complete(tn)
		l.AwaitCalm()
		l.FinishWithoutFailures()
	})

	t.Run("the restart waits for an upload as long as the owner allows", func(t *testing.T) {
		tn := tn.In(t)
		wait := func(seconds int32) {
			tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Restart = &v2.Restart{WaitForRequestsSeconds: &seconds} })
		}
		wait(600)
		finish, before, c := beginSlowUpload(tn, "awaited"), tn.Snapshot(), configChange(tn)
		c.edit()
		lab.Eventually(t, "all have loaded the next MinIO", func() error { return lab.Equal("waiting", len(tn.WaitingAhead()), 4) })
		lab.Consistently(t, 2*protocol.DefaultCalmWait, "nothing restarts", func() error { return before.Restarted(0) })
		lab.Must(t, finish())
		c.await(tn)
		wait(0)
	})

	t.Run("an upload that outlasts the wait is cut off without a status, and leaves nothing", func(t *testing.T) {
		tn := tn.In(t)
		finish := beginSlowUpload(tn, "cut")
		configChange(tn).complete(tn)
		err := finish()
		lab.Must(t, errors.Join(lab.Equal("the upload failed", err != nil, true), lab.Equal("its status", minio.ToErrorResponse(err).StatusCode, 0)))
		_, err = tn.S3(leaderPod).StatObject(t.Context(), "cut", "object", minio.StatObjectOptions{})
		lab.Must(t, lab.Equal("the object", minio.ToErrorResponse(err).Code, minio.NoSuchKey))
	})

	t.Run("the hold and the freeze end without the agent", func(t *testing.T) {
		tn := tn.In(t)
		c := configChange(tn)
		reachStarting(tn, anchorPod, c)
		lab.Eventually(t, followerPod+" has started", func() error {
			return lab.Equal("it runs", tn.Servers()[followerPod].Generation, tn.Record().Committed.ID)
		})
		thaw := tn.Freeze(followerPod, names.AgentBinary)
		lab.Eventually(t, followerPod+" serves clients", func() error { return servesGeneration(tn, tn.Record().Committed, followerPod) })
		thaw()
		c.await(tn)
	})

	t.Run("a new pool", func(t *testing.T) {
		tn := tn.In(t)
		tn.WaitAllDrivesSeen()
		failsNoRequest(tn, func() { tn.Change(func() { appendPools(tn, lab.Pool("b", 4, 1)) }) })
	})
}

func TestLongAPoolLeavesUnnoticed(t *testing.T) {
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2), lab.Pool("b", 2, 2)).Start()
	tn.WaitAllDrivesSeen()
	allowDrain(tn)
	l := tn.StartLoadOf(load.Mix{Buckets: load.Drainable.Buckets, Brief: true})
	setDecommission(tn, "a", true)
	waitPoolGone(tn, "a")
	l.AwaitCalm()
	l.FinishWithoutFailures()
}

// beginSlowUpload sends half an object to a new bucket, and returns the function that sends the rest.
func beginSlowUpload(tn *lab.Tenant, bucket string) (finish func() error) {
	const half = 1 << 20
	s3, ctx := tn.S3(leaderPod), context.Background()
	lab.Must(tn.T, s3.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}))
	body, feed := io.Pipe()
	result := make(chan error, 1)
	go func() {
		_, err := s3.PutObject(ctx, bucket, "object", body, 2*half, minio.PutObjectOptions{DisableMultipart: true})
		_ = body.Close()
		result <- err
	}()
	_, err := feed.Write(make([]byte, half))
	lab.Must(tn.T, err)
	return func() error {
		_, _ = feed.Write(make([]byte, half))
		_ = feed.Close()
		return <-result
	}
}

func TestLongWithoutTheHandoverARestartStillWorks(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, fourServers())
	tn.RefuseHandover()
	l := tn.Start().StartLoad()
	switchOnce(tn, http.StatusOK, func() { tn.SetConfig(lab.PublicMetrics) })
	l.Finish()
	wantText(t, strings.Join(tn.Get().Status.Warnings, "|"), `^each of store-a-0, .*: requests fail .* refuses a seccomp listener`)
}

func TestLongWrongEditsFailTheirTrial(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	// The tenant lives with these two, so they must hold up no other edit.
	audit := func(address string) []string {
		return []string{"MINIO_AUDIT_WEBHOOK_ENABLE=on", "MINIO_AUDIT_WEBHOOK_ENDPOINT=http://" + address}
	}
	tn.Config = append(audit("127.0.0.1:1"), "MINIO_SITE_NAME=Not a name")
	before := tn.Start().Snapshot()
	with := func(settings ...string) []string { return slices.Concat(tn.Config, settings) }
	failsItsTrial(tn, "Unable to setup Compression", with("MINIO_COMPRESSION_ENABLE=yes-please")...)
	failsItsTrial(tn, "MINIO_AUDIT_WEBHOOK_ENDPOINT: connection refused", with(audit("127.0.0.1:2")...)...)
	failsItsTrial(tn, "Unable to initialize OpenID", with(wrongOpenID...)...)
	tn.SetConfig(with()...)
	tn.WaitReady()
	busybox, err := os.ReadFile(filepath.Join(os.Getenv("LAB_BIN"), "busybox"))
	lab.Must(t, err)
	exits := lab.LoadFiles(t, "lab.local/exits:1", map[string][]byte{
		"/bin/busybox":  busybox,
		lab.MinIOBinary: []byte("#!/bin/busybox sh\n[ $1 = --version ] && echo minio version RELEASE.2025-02-01T00-00-00Z && exit\necho FATAL no such luck; exit 1\n"),
	})
	image := tn.Get().Spec.Image
	useImage(tn, exits)
	tn.WaitCondition(v2.ConditionStalled, "TrialFailed", "no such luck")
	useImage(tn, image)
	tn.WaitReady()
	lab.Must(t, before.Restarted(0))

	switchOnce(tn, http.StatusOK, func() { tn.SetConfig(with(lab.PublicMetrics)...) })
	failsItsTrial(tn, "Invalid api configuration", "MINIO_API_REQUESTS_MAX=lots")
	switchOnce(tn, http.StatusForbidden, func() { skipTrial(tn) })
}

// MinIO takes its subsystems in a random order, and stops at this one.
func TestLongAnOldSettingThatHidesOthersHoldsUpAnEdit(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	tn.Config = []string{"MINIO_HEAL_MAX_IO=some"}
	before := tn.Start().Snapshot()
	failsItsTrial(tn, "at random, because it says: Unable to apply heal config", "MINIO_HEAL_MAX_IO=some", lab.PublicMetrics)
	lab.Must(t, before.Restarted(0))
	switchOnce(tn, http.StatusOK, func() { tn.SetConfig("MINIO_HEAL_MAX_IO=10", lab.PublicMetrics) })
}

var wrongOpenID = []string{"MINIO_IDENTITY_OPENID_CONFIG_URL=http://127.0.0.1:1/x", "MINIO_IDENTITY_OPENID_CLIENT_ID=x"}

func skipTrial(tn *lab.Tenant) {
	tn.T.Helper()
	tn.Annotate(v2.SkipTrialAnnotation, string(tn.Record().Proposed.ID))
}

// The harness fails any test in which such a process opens a socket or a file on a drive before its commit.
func TestLongAProcessStartedAheadWaitsForTheCommit(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, fourServers()).Start()
	tn.WaitAllDrivesSeen()
	l, before, c := tn.StartLoad(), tn.Snapshot(), configChange(tn)
	resume := reachApplying(tn, anchorPod, c)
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
