package operator

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
)

func (w *world) wantKES() {
	w.reconciler.issuer.Signer = certs.NoSigner
	w.must(w.api.Create(w.t.Context(), &corev1.Secret{ObjectMeta: named("kes"), Data: map[string][]byte{"server-config.yaml": []byte("version: v1")}}))
	w.edit(func(t *v2.Tenant) {
		t.Spec.KES = &v2.KES{KESSecret: corev1.LocalObjectReference{Name: "kes"}, Replicas: 1, KeyName: "own-key"}
	})
}

func (w *world) setReadyKES(pods int32) {
	var set appsv1.StatefulSet
	w.exists("t-kes", &set)
	set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: pods}
	w.must(w.api.Status().Update(w.t.Context(), &set))
}

func TestANewTenantWaitsForItsKES(t *testing.T) {
	w := newWorld(t, pool("a", 1, 1))
	w.wantKES()
	w.tick(5)
	want(w, "generations without KES", len(w.commits), 0)
	w.setReadyKES(1)
	w.until(v2.ConditionReady)
	want(w, "generations", len(w.commits), 1)
	want(w, "the key", w.commits[0].Getenv("MINIO_KMS_KES_KEY_NAME"), "own-key")
	want(w, "the endpoint", w.commits[0].Getenv("MINIO_KMS_KES_ENDPOINT"), "https://t-kes-hl-svc.ns.svc.cluster.local:7373")
}

func TestServersRestartOnlyIfTheyCanReachTheirKeys(t *testing.T) {
	w := readyWorld(t, pool("a", 1, 1))
	w.wantKES()
	w.setConfig("A=1")
	w.tick(8)
	want(w, "restarts while they do not need KES yet", len(w.commits), 1)
	w.setReadyKES(1)
	w.until(v2.ConditionReady)
	want(w, "restarts once it serves", len(w.commits), 2)
	w.writes = 0
	w.tick(3)
	want(w, "writes when idle", w.writes, 0)

	w.setReadyKES(0)
	w.setConfig("A=2")
	w.until(v2.ConditionReconciling, "cannot start without KES")
	w.tick(8)
	want(w, "restarts while it is down", len(w.commits), 2)
	w.setReadyKES(1)
	w.until(v2.ConditionReady)

	w.setConfig("MINIO_KMS_SECRET_KEY=key:hunter2")
	w.until(v2.ConditionStalled, "MINIO_KMS_SECRET_KEY cannot go with spec.kes")
	w.setConfig("A=2")
	w.edit(func(t *v2.Tenant) { t.Spec.KES = nil })
	w.until(v2.ConditionStalled, "KESRemoved")
	w.tick(8)
	want(w, "restarts without consent", len(w.commits), 3)
	w.annotate(v2.RemoveKESAnnotation, "true")
	w.until(v2.ConditionReady)
	want(w, "the endpoint", w.commits[3].Getenv("MINIO_KMS_KES_ENDPOINT"), "")
	want(w, "KES stays", w.exists("t-kes", &appsv1.StatefulSet{}) && w.exists("t-kes-hl-svc", &corev1.Service{}), true)
}

// KES takes only the new identity once its pods are replaced, so the servers cannot wait for Sunday.
func TestANewIdentityForKESWaitsForNoWindow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pool("a", 1, 1))
	w.wantKES()
	w.tick(3)
	w.setReadyKES(1)
	w.until(v2.ConditionReady)
	commits := len(w.commits)
	cert, private, err := certutil.GenerateSelfSignedCertKey("client", nil, nil)
	w.must(err)
	w.putSecretData("client", map[string][]byte{"tls.crt": cert, "tls.key": private})
	w.edit(func(t *v2.Tenant) {
		t.Spec.ExternalClientCertSecret = &v2.CertificateSecret{Name: "client"}
		t.Spec.Restart = &v2.Restart{Windows: []v2.Window{{Schedule: "0 0 1 1 *", Duration: metav1.Duration{Duration: time.Hour}}}}
	})
	w.tick(10)
	want(w, "restarts", len(w.commits), commits+1)
}
