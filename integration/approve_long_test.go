//go:build integration && long

package integration

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	"lockstep.local/lockstep/internal/catchup"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestLongOnlyAnApprovalSwitches(t *testing.T) {
	t.Parallel()
	tn, load, first, staged := stageAChange(t, load.Mix{Buckets: load.Drainable.Buckets, Deletes: true})

	t.Run("mc admin service restart keeps the running generation", func(t *testing.T) {
		tn := tn.In(t)
		asked, before := time.Now(), catchUpOf(tn, "store-a-0")
		tn.MC("admin", "service", "restart", "lab")
		lab.Eventually(t, "every server has restarted", func() error { return allBootedAfter(tn, asked) })
		tn.WaitAllDrivesSeen()
		lab.Eventually(t, "a catch-up has followed", func() error {
			now := catchUpOf(tn, "store-a-0")
			return lab.Equal("done since", now.Done && now.Start != before.Start, true)
		})
		lab.Must(t, tn.MetricsAnswer(http.StatusForbidden))
		lab.Must(t, lab.Equal("committed", tn.Get().Status.Config.Committed, first))
	})

	// MinIO's own restart is not coordinated, so servers may answer with half their drives.
	load.Stop()
	switchOnce(tn, http.StatusOK, func() { tn.Annotate(v2.ApproveAnnotation, staged.ProposedID) })
	lab.Must(t, load.VerifyStored(t.Context(), tn.S3(lab.Service)))
	load = tn.StartLoad()

	t.Run("an approval does not cover the next generation", func(t *testing.T) {
		tn := tn.In(t)
		before := tn.Snapshot()
		setEnv(tn)
		next := tn.WaitProposed(staged.Proposed)
		tn.WaitApplied(next.Proposed)
		nothingRestarts(tn, before)
		switchOnce(tn, http.StatusForbidden, func() { tn.Annotate(v2.ApproveAnnotation, next.ProposedID) })
	})

	t.Run("paused holds a restart under Automatic", func(t *testing.T) {
		tn := tn.In(t)
		committed, before := tn.WaitReady(), tn.Snapshot()
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Spec.Restart = nil
			tenant.Annotations[v2.PausedAnnotation] = "true"
			tenant.Annotations[v2.RestartAnnotation] = "now"
		})
		tn.WaitApplied(tn.WaitProposed(committed).Proposed)
		nothingRestarts(tn, before)
		switchOnce(tn, http.StatusForbidden, func() { tn.Annotate(v2.PausedAnnotation, "") })
	})

	load.Finish()
}

func catchUpOf(tn *lab.Tenant, pod string) catchup.Status {
	said, _ := catchup.StatusOf(tn.Pod(pod).Annotations)
	return said
}

// allBootedAfter asks MinIO, because its own restart keeps the process ID.
func allBootedAfter(tn *lab.Tenant, moment time.Time) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	info, err := tn.Admin(lab.Service).ServerInfo(ctx)
	if err != nil {
		return err
	}
	for _, server := range info.Servers {
		if server.State != "online" || time.Duration(server.Uptime)*time.Second > time.Since(moment) {
			return fmt.Errorf("%s is %s, up for %d s", server.Endpoint, server.State, server.Uptime)
		}
	}
	return lab.Equal("servers", len(info.Servers), len(tn.PodNames()))
}
