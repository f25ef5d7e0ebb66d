//go:build integration

package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

const shortBucket, shortKey = "short", "one-shard-short"

// startOneShardShort returns a 4 x 1 tenant with an object that the drive of store-a-1
// has missed and cannot heal. A server that sees only drives 0 and 1 denies having it.
func startOneShardShort(t *testing.T) *lab.Tenant {
	tn, ctx := lab.NewTenant(t, lab.Pool("a", 4, 1)).Start(), context.Background()
	tn.WaitAllDrivesSeen()
	s3 := tn.S3("store-a-0")
	lab.Must(t, s3.MakeBucket(ctx, shortBucket, minio.MakeBucketOptions{}))
	_, err := s3.PutObject(ctx, shortBucket, shortKey, strings.NewReader("stored"), 6, minio.PutObjectOptions{})
	lab.Must(t, err)
	dir := filepath.Join(tn.VolumeDir("data0-store-a-1"), shortBucket)
	lab.Must(t, os.RemoveAll(filepath.Join(dir, shortKey)))
	lab.Must(t, os.Chmod(dir, 0o555))
	return tn
}

func statShort(s3 *minio.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, err := s3.StatObject(ctx, shortBucket, shortKey, minio.StatObjectOptions{})
	return err
}

// countDenials asks the pods for the object until finish, which fails the test on any 404.
func countDenials(tn *lab.Tenant, pods ...string) (finish func()) {
	var denied, asked atomic.Int64
	var readers sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	tn.T.Cleanup(stop)
	for _, pod := range pods {
		s3 := tn.S3(pod)
		readers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				asked.Add(1)
				if minio.ToErrorResponse(statShort(s3)).StatusCode == http.StatusNotFound {
					denied.Add(1)
				}
			}
		})
	}
	return func() {
		tn.T.Helper()
		for _, pod := range pods {
			lab.Eventually(tn.T, pod+" serves the object", func() error { return statShort(tn.S3(pod)) })
		}
		stop()
		readers.Wait()
		tn.T.Logf("%d of %d requests were answered with 404", denied.Load(), asked.Load())
		lab.Must(tn.T, lab.Equal("answers of 404", denied.Load(), 0))
	}
}

// startStarved has store-a-0 join while its connections to two of its peers are late, as on a starved CPU.
func startStarved(tn *lab.Tenant, restart func()) {
	tn.T.Helper()
	others := "127.0.0.0/8"
	for _, pod := range []string{"store-a-1", "store-a-2", "store-a-3"} {
		others += ", " + tn.Pod(pod).Status.PodIP
	}
	refuse := func(side string) []string {
		return []string{fmt.Sprintf("ip %s != { %s } tcp dport 9000 tcp flags & (syn | ack) == syn reject with tcp reset", side, others)}
	}
	var heals []func()
	for _, pod := range []string{"store-a-2", "store-a-3"} {
		heals = append(heals, tn.FilterEachWay(pod, refuse("saddr"), refuse("daddr")))
	}
	starts := tn.Starts()["store-a-0"]
	restart()
	lab.Eventually(tn.T, "store-a-0 has joined with half the drives", func() error {
		if tn.Starts()["store-a-0"] == starts {
			return lab.Equal("started again", false, true)
		}
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		info, err := tn.Admin("store-a-1").ServerInfo(ctx)
		if err != nil {
			return err
		}
		return lab.Equal("online", slices.ContainsFunc(info.Servers, func(s madmin.ServerProperties) bool {
			return strings.HasPrefix(s.Endpoint, "store-a-0.") && s.State == "online"
		}), true)
	})
	// MinIO looks for its drives once more within a second, and after that only every 15 s.
	finish := countDenials(tn, "store-a-0")
	lab.Consistently(tn.T, 2*time.Second, "store-a-0 keeps running", func() error { return lab.Equal("starts", tn.Starts()["store-a-0"], starts+1) })
	for _, heal := range heals {
		heal()
	}
	finish()
	tn.WaitAllDrivesSeen()
}

func TestAStarvedRoundDeniesNoObject(t *testing.T) {
	t.Parallel()
	tn := startOneShardShort(t)
	t.Run("the stop", func(t *testing.T) { stopUnevenly(tn.In(t)) })
	tn.WaitAllDrivesSeen()
	t.Run("the start", func(t *testing.T) {
		startStarved(tn.In(t), func() { tn.In(t).Annotate(v2.RestartAnnotation, "start") })
	})
}

func stopUnevenly(tn *lab.Tenant) {
	t := tn.T
	// An upload in flight has the two servers that disagree outlive their peers.
	for _, pod := range []string{"store-a-0", "store-a-1"} {
		body, feed := io.Pipe()
		t.Cleanup(func() { _ = feed.Close() })
		s3 := tn.S3(pod)
		go func() {
			_, _ = s3.PutObject(context.Background(), shortBucket, "endless-"+pod, body, 1<<20, minio.PutObjectOptions{DisableContentSha256: true})
		}()
		_, err := feed.Write(make([]byte, 64<<10))
		lab.Must(t, err)
	}
	finish := countDenials(tn, "store-a-0", "store-a-1")
	starts := tn.Starts()["store-a-0"]
	tn.Annotate(v2.RestartAnnotation, "stop")
	lab.Eventually(t, "the round is verified", func() error {
		rec := tn.Record()
		return lab.Equal("verified", tn.Starts()["store-a-0"] > starts && rec.Verified.Is(rec.Committed), true)
	})
	finish()
}
