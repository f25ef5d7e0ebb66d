//go:build integration

package integration

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

const metricsAuth = "MINIO_PROMETHEUS_AUTH_TYPE"

func TestChangeConfig(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 3, 1)).Create()
	tn.Kubectl("wait", "--for=condition=Ready", "tenant/"+tn.Name, "--timeout=110s")
	tn.WaitReady()
	lab.Must(t, tn.MetricsAnswer(http.StatusForbidden))
	load := tn.StartLoad()

	t.Run("config.env and spec.env", func(t *testing.T) {
		tn := tn.In(t)
		switchOnce(tn, http.StatusOK, func() { tn.SetConfig(metricsAuth + "=public") })
		switchOnce(tn, http.StatusForbidden, func() { tn.SetConfig() })
		switchOnce(tn, http.StatusOK, func() { setEnv(tn, corev1.EnvVar{Name: metricsAuth, Value: "public"}) })
		switchOnce(tn, http.StatusForbidden, func() { setEnv(tn) })
	})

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

	t.Run("root password", func(t *testing.T) {
		tn := tn.In(t)
		oldClients := map[string]*minio.Client{}
		for _, pod := range tn.PodNames() {
			oldClients[pod] = tn.S3(pod)
		}
		oldPassword := tn.Password
		tn.Password = "a-rotated-password"
		switchOnce(tn, http.StatusForbidden, func() { tn.SetConfig() })
		for pod, old := range oldClients {
			_, err := old.ListBuckets(context.Background())
			lab.Must(t, lab.Equal(pod+" answers the old password", minio.ToErrorResponse(err).Code, minio.SignatureDoesNotMatch))
			_, err = tn.S3(pod).ListBuckets(context.Background())
			lab.Must(t, err)
		}
		// The operator learns MinIO's health by signing in.
		lab.Eventually(t, "the operator is not locked out", func() error {
			return lab.Equal("health", tn.Get().Status.HealthStatus, v2.HealthGreen)
		})
		lab.Must(t, tn.Conceals(oldPassword))
		lab.Must(t, tn.Conceals(tn.Password))
	})

	load.Finish()

	t.Run("leaves a trail", func(t *testing.T) {
		tn := tn.In(t)
		for _, reason := range []string{"RoundOpened", "RoundCommitted"} {
			if len(tn.Events(reason)) == 0 {
				t.Errorf("no event says %s", reason)
			}
		}
		lab.Must(t, lab.Equal("currentState", tn.Get().Status.CurrentState, v2.StateInitialized))
		for _, pod := range tn.PodNames() {
			metrics, err := tn.AgentMetrics(pod)
			lab.Must(t, err)
			if !strings.Contains(metrics, `lockstep_rounds_total{outcome="committed"} `+fmt.Sprint(tn.Starts()[pod])+"\n") {
				t.Errorf("%s started MinIO %d times, but its metrics are:\n%s", pod, tn.Starts()[pod], metrics)
			}
		}
	})
}

// switchOnce makes an edit that must restart each server once, in place, and
// give that answer to a request for metrics as soon as status says Ready.
func switchOnce(tn *lab.Tenant, answer int, edit func()) {
	tn.T.Helper()
	before := tn.Snapshot()
	tn.Change(edit)
	lab.Must(tn.T, tn.MetricsAnswer(answer))
	lab.Must(tn.T, before.Restarted(1))
}

func setEnv(tn *lab.Tenant, env ...corev1.EnvVar) {
	tn.T.Helper()
	tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Env = env })
}

func envFromSecret(name, secret, key string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: key},
	}}
}
