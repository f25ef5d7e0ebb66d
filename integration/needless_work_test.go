//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestNoNeedlessWork(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2)).Start()

	t.Run("a burst of edits is at most two restarts", func(t *testing.T) {
		tn := tn.In(t)
		before := tn.Snapshot()
		// Slow enough for the operator to see each, so that a round opens in the middle.
		pace := time.Tick(250 * time.Millisecond)
		for i := 1; i <= 10; i++ {
			<-pace
			tn.SetConfig(fmt.Sprintf("MINIO_SITE_NAME=edit-%d", i))
		}
		lab.Eventually(t, "the last edit runs", func() error {
			return lab.Equal("site", tn.Servers()["store-a-1"].Env["MINIO_SITE_NAME"], "edit-10")
		})
		tn.WaitReady()
		lab.Must(t, before.RestartedBetween(1, 2))
	})

	t.Run("an idle tenant causes no writes", func(t *testing.T) {
		tn := tn.In(t)
		lab.Eventually(t, "status has caught up", func() error {
			return lab.Equal("health", tn.Get().Status.HealthStatus, v2.HealthGreen)
		})
		count, since := 0, time.Now()
		lab.Within(t, 30*time.Second, "the last change has left its events", func() error {
			if n := len(tn.APIWrites()); n != count {
				count, since = n, time.Now()
			}
			return lab.Equal("quiet", time.Since(since) > 3*time.Second, true)
		})
		if count == 0 {
			t.Fatal("the audit log shows no write at all")
		}
		// Longer than the operator's period between two looks at MinIO's health.
		lab.Consistently(t, 40*time.Second, "nothing is written", func() error {
			return lab.Equal("writes", strings.Join(tn.APIWrites()[count:], "\n"), "")
		})
	})
}
