package operator

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/protocol"
)

func TestAnEditIsProposedInOnePassAndLeavesEvents(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.setConfig("A=1")
	w.reconcile()
	want(w, "proposed", w.generation(w.record().Proposed).Getenv("A"), "1")
	var pod corev1.Pod
	w.exists("t-a-1", &pod)
	want(w, "nudged", pod.Annotations[publish.NudgeAnnotation] != "", true)
	w.until(v2.ConditionReady)
	want(w, "events", w.events, []string{"Proposed", "Staging", "Restarting", "Committed", "Verifying", "Verified", "Healing", "InEffect"})
	var secret corev1.Secret
	w.exists(names.GenerationSecret(tenantName), &secret)
	want(w, "keys of the Secret", len(secret.Data), 2)
	s := w.tenant().Status
	want(w, "old fields", fmt.Sprint(s.CurrentState, " ", s.AvailableReplicas, " ", s.HealthStatus, " ", s.SyncVersion, " ", s.Pools[0].State),
		"Initialized 2 green v6.0.0 PoolInitialized")
}

func TestNoWritesWithoutAChange(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2), pool("b", 1, 4))
	w.tick(20)
	want(w, "writes", w.writes, 0)
	w.setConfig("# a comment\r\nexport MINIO_ROOT_USER='root'\r\n")
	w.tick(20)
	var secret corev1.Secret
	w.exists("config", &secret)
	want(w, "the version that status names", w.tenant().Status.Inputs.Secrets["config"], secret.ResourceVersion)
	want(w, "writes, of which that is one", w.writes, 1)
}

func TestABurstIsTwoRestarts(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	for i := range 10 {
		w.setConfig(fmt.Sprint("A=", i))
		for range 3 {
			w.reconcile()
			w.runAgents()
		}
		w.now = w.now.Add(time.Second)
	}
	w.until(v2.ConditionReady)
	want(w, "restarts", len(w.commits), 2)
	want(w, "A", w.minio.running.Getenv("A"), "9")
}

func TestASlowPodIsNamedAndNudgedEverMoreRarely(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.frozen = []string{"t-a-1"}
	w.setConfig("A=1")
	w.until(v2.ConditionReconciling, "Staging", "not yet applied on t-a-1;")
	w.tick(20)
	w.writes = 0
	w.tick(30)
	want(w, "nudges in two minutes are few", w.writes >= 2 && w.writes <= 4, true)

	w.setConfig("")
	w.until(v2.ConditionReady)
	w.frozen = nil
	w.setConfig("A=2")
	w.until(v2.ConditionReady)
	want(w, "restarts", len(w.commits), 1)
	want(w, "the number after a withdrawn one", w.commits[0].Number, 3)
}

func TestApprovalAndPause(t *testing.T) {
	w := newWorld(t, pool("a", 2, 2))
	w.edit(func(t *v2.Tenant) { t.Spec.Restart = &v2.Restart{Policy: v2.RestartManual} })
	w.annotate(v2.PausedAnnotation, "true")
	w.until(v2.ConditionReconciling, "Paused", v2.PausedAnnotation)
	w.annotate(v2.PausedAnnotation, "false")
	w.until(v2.ConditionReady)

	w.setConfig("A=1")
	w.until(v2.ConditionChangePending, "AwaitingApproval")
	stale := w.tenant().Status.Config.ProposedID
	w.setConfig("A=2")
	w.annotate(v2.ApproveAnnotation, stale)
	w.tick(5)
	want(w, "restarts", len(w.commits), 1)
	w.annotate(v2.ApproveAnnotation, w.tenant().Status.Config.ProposedID)
	w.until(v2.ConditionReady)
	want(w, "A", w.minio.running.Getenv("A"), "2")
}

func TestAFatalSettingIsTriedOnce(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.setConfig(fatalSetting + "=x")
	w.until(v2.ConditionStalled, "GenerationFailed", "invalid secret key format", "is back on generation 1")
	w.startOperator()
	w.tick(10)
	w.setConfig("")
	w.until(v2.ConditionReady)
	want(w, "restarts", len(w.commits), 2)
}

func TestALostRecordDoesNotLoseTheWayBack(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.setConfig(fatalSetting + "=x")
	w.until(v2.ConditionStalled, "is back on generation 1")
	w.tick(2)
	w.loseRecord()
	w.startOperator()
	w.tick(20)
	w.until(v2.ConditionStalled, "is back on generation 1")
}

func TestBadInputStallsButStateIsRepaired(t *testing.T) {
	for reason, spoil := range map[string]func(*world){
		"InvalidConfiguration": func(w *world) { w.setConfig("hunter2") },
		"InvalidCertificate": func(w *world) {
			w.edit(func(t *v2.Tenant) { t.Spec.ExternalCertSecret = []v2.CertificateSecret{{Name: "none"}} })
		},
		"InvalidSpec": func(w *world) {
			w.edit(func(t *v2.Tenant) { t.Spec.Pools[0].VolumeClaimTemplate.Spec.AccessModes = nil })
		},
		"InvalidPool": func(w *world) { w.setConfig("MINIO_ERASURE_SET_DRIVE_COUNT=2") },
	} {
		t.Run(reason, func(t *testing.T) {
			w := readyWorld(t, pool("a", 2, 2))
			good, spec := w.record().Committed, w.tenant().Spec
			spoil(w)
			w.until(v2.ConditionStalled, reason)
			w.loseSecret()
			w.tick(1)
			want(w, "restarts", len(w.commits), 0)
			w.loseRecord()
			w.startOperator()
			w.tick(6)
			want(w, "verified", w.record().Verified, good)
			w.until(v2.ConditionStalled, reason)
			w.setConfig("")
			w.edit(func(t *v2.Tenant) { t.Spec = spec })
			w.until(v2.ConditionReady)
			want(w, "restarts", len(w.commits), 1)
		})
	}
}

func TestLostState(t *testing.T) {
	restore := func(kind client.Object, sameUID bool) func(*world) {
		return func(w *world) {
			w.exists(names.Record(tenantName), kind)
			w.setConfig("A=1")
			w.until(v2.ConditionReady)
			w.commits, w.secretLost = nil, true
			kind.SetManagedFields(nil)
			if kind.SetResourceVersion(""); sameUID {
				live, _ := kind.DeepCopyObject().(client.Object)
				w.exists(kind.GetName(), live)
				kind.SetResourceVersion(live.GetResourceVersion())
				w.must(w.api.Update(t.Context(), kind, client.FieldOwner("kubectl")))
				return
			}
			w.must(w.api.Delete(t.Context(), kind))
			w.must(w.api.Create(t.Context(), kind))
		}
	}
	for name, c := range map[string]struct {
		lose func(*world)
		// restarts is the cost with the same operator, and with one that has just started.
		restarts [2]int
	}{
		"record deleted":      {(*world).loseRecord, [2]int{1, 1}},
		"record restored":     {restore(&corev1.ConfigMap{}, false), [2]int{1, 1}},
		"record written back": {restore(&corev1.ConfigMap{}, true), [2]int{1, 1}},
		"Secret deleted":      {(*world).loseSecret, [2]int{0, 1}},
		"Secret restored":     {restore(&corev1.Secret{}, false), [2]int{0, 1}},
		"both deleted":        {func(w *world) { w.loseRecord(); w.loseSecret() }, [2]int{1, 1}},
	} {
		for i, operator := range []string{"same operator", "new operator"} {
			t.Run(name+", "+operator, func(t *testing.T) {
				w := readyWorld(t, pool("a", 2, 2))
				c.lose(w)
				before := w.minio.running
				if i == 1 {
					w.startOperator()
				}
				w.until(v2.ConditionReady)
				want(w, "restarts", len(w.commits), c.restarts[i])
				want(w, "content", w.generation(w.record().Committed).Content, before.Content)
				want(w, "the number does not fall", w.minio.running.Number >= before.Number, true)
			})
		}
	}
}

func TestWhatIsNotOursIsLeftAlone(t *testing.T) {
	old := &appsv1.StatefulSet{ObjectMeta: named("t-a")}
	old.Labels = map[string]string{v2.TenantLabel: tenantName, v2.PoolLabel: "a"}
	old.Spec.Template.Spec.Containers = []corev1.Container{{Name: "minio"}, {Name: "sidecar"}}
	later := map[string]string{names.RecordKey: `{"version":99,"body":{}}`}
	for says, object := range map[string]client.Object{
		"minio/operator made StatefulSet t-a": old,
		"which it did not make":               &corev1.ConfigMap{ObjectMeta: named(names.Record(tenantName)), Data: map[string]string{"a": "b"}},
		"later release":                       &corev1.ConfigMap{ObjectMeta: named(names.Record(tenantName)), Data: later},
	} {
		w := newWorld(t, pool("a", 2, 2))
		w.must(w.api.Create(t.Context(), object))
		w.reconcile()
		w.reconcile()
		want(w, "writes, of which one is the status", w.writes, 1)
		want(w, says, strings.Contains(w.tenant().Status.Conditions[0].Message, says), true)
	}
}

func TestIdleFieldsAreReported(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.edit(func(t *v2.Tenant) { t.Spec.Pools[0].ReclaimStorage = new(true) })
	w.until(v2.ConditionReady)
	want(w, "notInEffect", w.tenant().Status.NotInEffect, []string{"spec.pools[0].reclaimStorage"})
}

func TestOrderedReadyMakesANewPoolsPodsOneByOne(t *testing.T) {
	w := newWorld(t, pool("a", 4, 1))
	w.stuck = []string{"t-a-1"}
	w.edit(func(t *v2.Tenant) { t.Spec.PodManagementPolicy = "OrderedReady" })
	w.until(v2.ConditionReconciling, "t-a-1 is not scheduled")
	w.tick(3)
	want(w, "the next pod exists", w.exists("t-a-2", &corev1.Pod{}), false)

	w.stuck = nil
	w.must(w.api.Delete(t.Context(), &corev1.Pod{ObjectMeta: named("t-a-1")}))
	w.until(v2.ConditionReady)

	// A pool that holds data never waits for one of its pods.
	w.stuck = []string{"t-a-0"}
	w.must(w.api.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(namespace)))
	w.restoring = true
	w.must(w.api.Delete(t.Context(), &appsv1.StatefulSet{ObjectMeta: named("t-a")}))
	w.tick(3)
	want(w, "the last pod exists", w.exists("t-a-3", &corev1.Pod{}), true)
}

func TestTheRecordIsNotWrittenDuringARound(t *testing.T) {
	w := readyWorld(t, pool("a", 2, 2))
	w.setConfig("A=1")
	w.reconcile()
	w.runAgents()
	open := w.record()
	want(w, "a round is open", open.Round != nil, true)
	w.setConfig("A=2")
	w.annotate(v2.PausedAnnotation, "true")
	w.now = w.now.Add(time.Hour)
	w.reconcile()
	want[protocol.Record](w, "the record", w.record(), open)
}

func TestCertificatesAreRenewedWhileAChangeWaits(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t, pool("a", 2, 2))
	encode := func(kind string, der []byte, err error) []byte {
		w.must(err)
		return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
	}
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "ca"}, IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
	issue := func(template *x509.Certificate) []byte {
		der, err := x509.CreateCertificate(rand.Reader, template, ca, public, private)
		return encode("CERTIFICATE", der, err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	leaf := &x509.Certificate{DNSNames: []string{"*.t-hl.ns.svc.cluster.local"}, NotAfter: ca.NotAfter}
	secret := &corev1.Secret{ObjectMeta: named("tls"), Data: map[string][]byte{"ca.crt": issue(ca), "tls.crt": issue(leaf), "tls.key": encode("PRIVATE KEY", der, err)}}
	w.must(w.api.Create(t.Context(), secret))
	w.edit(func(t *v2.Tenant) {
		t.Spec.ExternalCertSecret = []v2.CertificateSecret{{Name: "tls", Type: "cert-manager.io/v1"}}
		t.Spec.Restart = &v2.Restart{Policy: v2.RestartManual}
	})
	w.until(v2.ConditionReady)

	for config, reason := range map[string]string{"A=1": "AwaitingApproval", "broken": "InvalidConfiguration"} {
		w.setConfig(config)
		secret.Data["tls.crt"] = issue(leaf)
		w.must(w.api.Update(t.Context(), secret))
		w.tick(2)
		want(w, "reason", w.tenant().Status.Conditions[0].Reason, reason)
		renewed := func(f protocol.File) bool { return bytes.Equal(f.Data, secret.Data["tls.crt"]) }
		want(w, "renewed in the committed generation", slices.ContainsFunc(w.generation(w.record().Committed).Leaves, renewed), true)
	}
	want(w, "restarts", len(w.commits), 1)
}
