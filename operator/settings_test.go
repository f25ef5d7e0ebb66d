package operator

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/protocol"
)

// countingServer counts the questions about its drives.
type countingServer struct {
	servers.Admin
	asked *int
}

func (s countingServer) Storage(ctx context.Context) (minio.Storage, error) {
	*s.asked++
	return s.Admin.Storage(ctx)
}

func TestTheHealthIntervalIsFollowed(t *testing.T) {
	t.Parallel()
	w, asked := readyWorld(t, pool("a", 4, 1)), 0
	w.reconciler.options.HealthInterval = 5 * time.Minute
	w.reconciler.servers.Dial = func(address, serverName string, gen protocol.Content) (servers.Admin, error) {
		admin, err := w.minio.dial(address, serverName, gen)
		return countingServer{admin, &asked}, err
	}
	for range 6 {
		w.reconcile()
		w.now = w.now.Add(time.Minute)
	}
	want(w, "questions in six minutes", asked, 2)
}

func TestTheDefaultImageIsForNewTenants(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pool("a", 1, 1))
	w.edit(func(t *v2.Tenant) { t.Spec.Image = "" })
	for _, image := range []string{"minio:first", "minio:later"} {
		w.reconciler.options.DefaultMinIOImage = image
		w.until(v2.ConditionReady)
		want(w, "the image that runs", w.minio.running.Image, "minio:first")
	}
}

func TestAnOldManifestWorksAndWarnsOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pool("", 1, 1))
	w.must(w.api.Create(t.Context(), &corev1.Secret{ObjectMeta: named("creds"), Data: map[string][]byte{"accesskey": []byte("root"), "secretkey": []byte("hunter2hunter2\n")}}))
	w.edit(func(t *v2.Tenant) {
		t.Spec.Configuration, t.Spec.CredsSecret = nil, &corev1.LocalObjectReference{Name: "creds"}
		t.Spec.Log, t.Spec.Pools[0].ReclaimStorage = &apiextensionsv1.JSON{Raw: []byte(`{}`)}, new(true)
	})
	w.until(v2.ConditionReady)
	want(w, "the password", w.minio.running.Getenv("MINIO_ROOT_PASSWORD"), "hunter2hunter2")
	want(w, "the PVC exists", w.exists("0-t-ss-0-0", &corev1.PersistentVolumeClaim{}), true)
	want(w, "not in effect", w.tenant().Status.NotInEffect, []string{"spec.log", "spec.pools[0].reclaimStorage"})
	want(w, "warnings", len(slices.DeleteFunc(w.events, func(reason string) bool { return reason != "RemovedField" })), 1)
}

func TestAPasswordThatCannotBeMeant(t *testing.T) {
	t.Parallel()
	const text = "$(cat /hunter2)"
	w := newWorld(t, pool("a", 1, 1))
	w.setConfig("MINIO_ROOT_PASSWORD=" + text)
	w.until(v2.ConditionStalled, "line 3", "nothing expands")
	want(w, "commits", len(w.commits), 0)

	// This stands for a release that took the text as it was.
	w.setConfig("MINIO_ROOT_PASSWORD='prod-" + text + "'")
	w.until(v2.ConditionReady)
	w.setConfig("MINIO_ROOT_PASSWORD=prod-" + text)
	w.until(v2.ConditionReady)
	want(w, "commits", len(w.commits), 1)

	w.setConfig("MINIO_ROOT_PASSWORD=prod-" + text + "\nMINIO_BROWSER=off")
	w.until(v2.ConditionReady)
	want(w, "what runs", []string{w.minio.running.Getenv("MINIO_BROWSER"), w.minio.running.Getenv("MINIO_ROOT_PASSWORD")}, []string{"off", "prod-" + text})
	want(w, "warnings", len(slices.DeleteFunc(w.events, func(reason string) bool { return reason != "DoubtfulCredentials" })), 1)

	w.loseRecord()
	w.must(w.api.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(namespace)))
	w.until(v2.ConditionReady)
	want(w, "the password after a restore", w.minio.running.Getenv("MINIO_ROOT_PASSWORD"), "prod-"+text)
}

func TestTheConsoleSignsInAtTheServiceFromTheNextRestartOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pool("a", 1, 1))
	const variable, public = "MINIO_SERVER_URL", "http://s3.example.com"
	// This yields the generation that the first release made for the domain.
	w.edit(func(t *v2.Tenant) {
		t.Spec.Features, t.Spec.Env = &v2.Features{Domains: &v2.Domains{MinIO: []string{public}}}, []corev1.EnvVar{{Name: variable, Value: public}}
	})
	w.until(v2.ConditionReady)
	first := w.tenant().Status.Config.Committed
	w.edit(func(t *v2.Tenant) { t.Spec.Env = nil })
	w.until(v2.ConditionReady)
	want(w, "the generation", w.tenant().Status.Config.Proposed, first)
	w.edit(func(t *v2.Tenant) { t.Spec.Env = []corev1.EnvVar{{Name: "MINIO_REGION", Value: "north"}} })
	w.until(v2.ConditionReady)
	want(w, "it names the Service", strings.Contains(w.minio.running.Getenv(variable), ".svc."), true)
}
