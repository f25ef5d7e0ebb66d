//go:build integration && long

package integration

import (
	"context"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestLongChangeConfigFromEverySource(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 4)).Start()
	load := tn.StartLoad()

	t.Run("config.env", func(t *testing.T) {
		tn := tn.In(t)
		switchOnce(tn, http.StatusOK, func() { tn.SetConfig(metricsAuth + "=public") })
		switchOnce(tn, http.StatusForbidden, func() { tn.SetConfig(metricsAuth + "=jwt") })
		switchOnce(tn, http.StatusOK, func() { tn.SetConfig(metricsAuth + "=public") })
		switchOnce(tn, http.StatusForbidden, func() { tn.SetConfig() })
	})

	t.Run("spec.env", func(t *testing.T) {
		tn := tn.In(t)
		switchOnce(tn, http.StatusOK, func() { setEnv(tn, corev1.EnvVar{Name: metricsAuth, Value: "public"}) })
		switchOnce(tn, http.StatusForbidden, func() { setEnv(tn, corev1.EnvVar{Name: metricsAuth, Value: "jwt"}) })
		switchOnce(tn, http.StatusOK, func() { setEnv(tn, corev1.EnvVar{Name: metricsAuth, Value: "public"}) })
		switchOnce(tn, http.StatusForbidden, func() { setEnv(tn) })
	})

	t.Run("valueFrom", func(t *testing.T) {
		tn := tn.In(t)
		tn.SetSecret("source", map[string]string{"auth": "public"})
		switchOnce(tn, http.StatusOK, func() { setEnv(tn, envFromSecret(metricsAuth, "source", "auth")) })

		// A missing key must not become an empty value.
		before := tn.Snapshot()
		tn.SetSecret("source", map[string]string{"other": "x"})
		tn.WaitCondition(v2.ConditionStalled, "source", "auth")
		lab.Must(t, tn.MetricsAnswer(http.StatusOK))
		lab.Must(t, before.Restarted(0))
		switchOnce(tn, http.StatusForbidden, func() { tn.SetSecret("source", map[string]string{"auth": "jwt"}) })

		// The same value from another source is no change, so only the edit of that source can restart.
		source := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: tn.Namespace, Name: "settings"}, Data: map[string]string{"auth": "jwt"}}
		lab.Must(t, lab.Client.Create(context.Background(), source))
		switchOnce(tn, http.StatusOK, func() {
			setEnv(tn, corev1.EnvVar{Name: metricsAuth, ValueFrom: &corev1.EnvVarSource{
				ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: source.Name}, Key: "auth"},
			}})
			tn.WaitReady()
			source.Data["auth"] = "public"
			lab.Must(t, lab.Client.Update(context.Background(), source))
		})
		switchOnce(tn, http.StatusForbidden, func() { setEnv(tn) })
	})

	t.Run("restart token", func(t *testing.T) {
		tn := tn.In(t)
		switchOnce(tn, http.StatusForbidden, func() { tn.Annotate(v2.RestartAnnotation, "monday") })
		switchOnce(tn, http.StatusForbidden, func() { tn.Annotate(v2.RestartAnnotation, "tuesday") })
	})

	load.Finish()
}
