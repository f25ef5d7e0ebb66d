//go:build integration

package integration

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestChooseWhenToRestart(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1))
	tn.Object.Spec.Restart = &v2.Restart{Policy: v2.RestartManual}
	first := tn.Create().WaitReady()
	load := tn.StartLoad()

	// Peers compare these variables, so a server that took them alone could not rejoin.
	setEnv(tn,
		corev1.EnvVar{Name: metricsAuth, Value: "public"},
		corev1.EnvVar{Name: "MINIO_LOGGER_WEBHOOK_ENABLE_local", Value: "on"},
		corev1.EnvVar{Name: "MINIO_LOGGER_WEBHOOK_ENDPOINT_local", Value: "http://127.0.0.1:9"})
	staged := tn.WaitProposed(first)
	tn.WaitApplied(staged.Proposed)

	t.Run("Manual waits for the generation's own ID", func(t *testing.T) {
		tn := tn.In(t)
		tn.WaitCondition(v2.ConditionReconciling, v2.ApproveAnnotation, staged.ProposedID)
		before := tn.Snapshot()
		tn.Annotate(v2.ApproveAnnotation, string(tn.Record().Committed.ID))
		nothingRestarts(tn, before)
		lab.Must(t, tn.MetricsAnswer(http.StatusForbidden))
		lab.Must(t, lab.Equal("failed requests", load.Report().Failed, 0))
	})

	t.Run("a replaced pod boots the running generation", func(t *testing.T) {
		tn := tn.In(t)
		tn.ReplacePod("store-a-1")
		tn.WaitAllDrivesSeen()
		lab.Must(t, tn.MetricsAnswer(http.StatusForbidden))
		tn.WaitApplied(staged.Proposed)
	})

	t.Run("mc admin service restart keeps the running generation", func(t *testing.T) {
		tn := tn.In(t)
		asked := time.Now()
		tn.MC("admin", "service", "restart", "lab")
		lab.Eventually(t, "every server has restarted", func() error { return allBootedAfter(tn, asked) })
		tn.WaitAllDrivesSeen()
		lab.Must(t, tn.MetricsAnswer(http.StatusForbidden))
		lab.Must(t, lab.Equal("committed", tn.Get().Status.Config.Committed, first))
	})

	// MinIO's own restart is not coordinated, so servers may answer with half their drives.
	load.Stop()
	tn.WaitReady()
	lab.Must(t, load.VerifyStored(t.Context(), tn.S3(lab.Service)))
	load = tn.StartLoad()

	t.Run("paused holds an approved generation", func(t *testing.T) {
		tn := tn.In(t)
		before := tn.Snapshot()
		tn.Annotate(v2.PausedAnnotation, "true")
		tn.Annotate(v2.ApproveAnnotation, staged.ProposedID)
		tn.WaitCondition(v2.ConditionReconciling, v2.PausedAnnotation)
		nothingRestarts(tn, before)
		switchOnce(tn, http.StatusOK, func() { tn.Annotate(v2.PausedAnnotation, "") })
	})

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

// nothingRestarts watches for several times as long as an unheld round takes to open.
func nothingRestarts(tn *lab.Tenant, since lab.Snapshot) {
	tn.T.Helper()
	lab.Consistently(tn.T, 4*time.Second, "nothing restarts", func() error { return since.Restarted(0) })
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
