//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// stageAChange starts a tenant under the Manual policy and load, and has its pods apply an edit.
func stageAChange(t *testing.T, mix load.Mix) (tn *lab.Tenant, l lab.Load, first int64, staged v2.ConfigStatus) {
	t.Helper()
	tn = lab.NewTenant(t, lab.Pool("a", 4, 1))
	tn.Object.Spec.Restart = &v2.Restart{Policy: v2.RestartManual}
	first = tn.Create().WaitReady()
	l = tn.StartLoadOf(mix)

	// Peers compare these variables, so a server that took them alone could not rejoin. The trial wants an address that answers.
	setEnv(tn,
		corev1.EnvVar{Name: metricsAuth, Value: "public"},
		corev1.EnvVar{Name: "MINIO_LOGGER_WEBHOOK_ENABLE_local", Value: "on"},
		corev1.EnvVar{Name: "MINIO_LOGGER_WEBHOOK_ENDPOINT_local", Value: fmt.Sprint("http://127.0.0.1:", names.ProbePort)})
	staged = tn.WaitProposed(first)
	tn.WaitApplied(staged.Proposed)
	return tn, l, first, staged
}

func TestChooseWhenToRestart(t *testing.T) {
	t.Parallel()
	tn, load, _, staged := stageAChange(t, load.Everything)

	t.Run("Manual waits for the generation's own ID", func(t *testing.T) {
		tn := tn.In(t)
		tn.WaitCondition(v2.ConditionChangePending, v2.ApproveAnnotation, metricsAuth+" added")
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

	t.Run("paused holds an approved generation", func(t *testing.T) {
		tn := tn.In(t)
		before := tn.Snapshot()
		tn.Annotate(v2.PausedAnnotation, "true")
		tn.Annotate(v2.ApproveAnnotation, staged.ProposedID)
		tn.WaitCondition(v2.ConditionReconciling, v2.PausedAnnotation)
		nothingRestarts(tn, before)
		switchOnce(tn, http.StatusOK, func() { tn.Annotate(v2.PausedAnnotation, "") })
	})

	load.Finish()
}

// nothingRestarts watches for several times as long as an unheld round takes to open.
func nothingRestarts(tn *lab.Tenant, since lab.Snapshot) {
	tn.T.Helper()
	lab.Consistently(tn.T, 4*time.Second, "nothing restarts", func() error { return since.Restarted(0) })
}
