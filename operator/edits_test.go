package operator

import (
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/addons"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/preview"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/watch"
	"lockstep.local/lockstep/protocol"
)

const oldImage = "minio:older"

var (
	keyOne = "k:" + base64.StdEncoding.EncodeToString([]byte("hunter2-hunter2-hunter2-hunter2-"))
	keyTwo = "k:" + base64.StdEncoding.EncodeToString([]byte("hunter3-hunter3-hunter3-hunter3-"))
)

func withKey(key string) string { return "MINIO_KMS_SECRET_KEY=" + key + "\n" }

// releaseIn is what the stand-in for an image's server says of itself.
func releaseIn(image string) string {
	switch {
	case image == oldImage:
		return "2024-12-18"
	case strings.HasSuffix(image, ":late"):
		return "2026-11-09"
	}
	return "2025-01-20"
}

func (s fakeServer) AwaitIAM(context.Context) error { return s.awaitLoad() }

func consentIn(message string) string {
	return regexp.MustCompile(v2.AcceptLossAnnotation + `: "([^"]+)"`).FindStringSubmatch(message)[1]
}

// refused checks that the tenant stalls and restarts nothing, and returns the consent that it asks for.
func (w *world) refused(texts ...string) string {
	w.t.Helper()
	commits := len(w.commits)
	w.until(v2.ConditionStalled, append(texts, status.EditLosesData)...)
	w.tick(6)
	want(w, "restarts while it is refused", len(w.commits), commits)
	want(w, "the pending generation", w.record().Pending(), nil)
	return consentIn(meta.FindStatusCondition(w.tenant().Status.Conditions, v2.ConditionStalled).Message)
}

func (w *world) setImage(image string) { w.edit(func(t *v2.Tenant) { t.Spec.Image = image }) }

// remake deletes the Tenant with all that it owns, and creates it again with the change.
func (w *world) remake(change func(*v2.Tenant)) {
	tenant := w.tenant()
	for _, kind := range []client.Object{&v2.Tenant{}, &appsv1.StatefulSet{}, &corev1.Pod{}} {
		w.must(w.api.DeleteAllOf(w.t.Context(), kind, client.InNamespace(namespace)))
	}
	w.loseRecord()
	w.loseSecret()
	w.restoring = true
	again := &v2.Tenant{ObjectMeta: named(tenantName), Spec: tenant.Spec}
	change(again)
	w.must(w.api.Create(w.t.Context(), again))
}

func keyedWorld(t *testing.T) *world {
	w := newWorld(t, pool("a", 2, 2))
	w.setConfig(withKey(keyOne))
	w.until(v2.ConditionReady)
	return w
}

func TestALossyEditWaitsForItsOwnConsent(t *testing.T) {
	t.Parallel()
	w := keyedWorld(t)
	planned := w.predict(&corev1.Secret{ObjectMeta: named("config"), Data: map[string][]byte{"config.env": []byte(credentials)}})
	want(w, "the plan", planned.kinds(), []preview.EffectKind{preview.Refusal})
	w.setConfig("")
	removal := w.refused("MINIO_KMS_SECRET_KEY would change")
	w.writes = 0
	w.tick(3)
	want(w, "writes while it is refused", w.writes, 0)
	want(w, "the plan's consent", consentIn(planned.Effects[0].Message), removal)
	w.setConfig(withKey(keyOne))
	w.until(v2.ConditionReady)
	want(w, "restarts after it is taken back", len(w.commits), 1)

	w.annotate(v2.AcceptLossAnnotation, removal)
	w.setConfig(withKey(keyTwo) + "MINIO_ROOT_USER=hunter")
	w.annotate(v2.AcceptLossAnnotation, w.refused("MINIO_KMS_SECRET_KEY", "MINIO_ROOT_USER"))
	w.until(v2.ConditionReady)
	want(w, "the key", w.minio.running.Getenv("MINIO_KMS_SECRET_KEY"), keyTwo)
	want(w, "IAM is loaded", meta.IsStatusConditionTrue(w.tenant().Status.Conditions, addons.ConditionIAMLoaded), true)

	w.store.stuck = true
	w.setConfig("MINIO_ROOT_USER=hunter")
	w.annotate(v2.AcceptLossAnnotation, w.refused())
	w.until(v2.ConditionReady)
	want(w, "a warning that IAM is not loaded", slices.Contains(w.events, addons.ReasonIAMNotLoaded), true)
	w.annotate(v2.AcceptLossAnnotation, "")
	w.until(v2.ConditionReady)
}

func TestAProposalGoesWithItsConsent(t *testing.T) {
	t.Parallel()
	w := keyedWorld(t)
	w.annotate(v2.PausedAnnotation, "true")
	w.setConfig("")
	w.annotate(v2.AcceptLossAnnotation, w.refused())
	w.until(v2.ConditionReconciling, status.Paused)
	want(w, "a proposal", w.record().Pending() != nil, true)
	w.annotate(v2.AcceptLossAnnotation, "")
	w.annotate(v2.PausedAnnotation, "")
	w.refused()
}

func TestAKeyThatNeverServedMayGo(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, pool("a", 2, 2))
	w.setConfig(withKey(keyOne) + "MINIO_KMS_SERVER=also")
	w.until(v2.ConditionStalled, "back on generation")
	w.setConfig("")
	w.until(v2.ConditionReady)
}

func TestAgentsDoNotGoBackFromAKeyThatHasServed(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, pool("a", 2, 2))
	w.setConfig(withKey(keyOne))
	for len(w.commits) == 0 {
		w.tick(1)
	}
	w.annotatePods([]string{"t-a-0"}, names.RunningGeneration, w.record().Committed.Number)
	w.reconcile()
	failed := w.record().Next()
	failed.Failed = &protocol.Failure{ID: failed.Committed.ID, Number: failed.Committed.Number, Pod: "t-a-1", Error: "signal: killed"}
	w.writeRecord(failed)
	want(w, "the way back", w.record().Pending(), nil)
	w.setConfig("")
	w.refused()
}

func TestThePVCsRememberWithoutTheRecordAndTheTenant(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, on(pool("a", 1, 4), fixed, "1Gi"))
	d.setConfig(withKey(keyOne))
	d.until(v2.ConditionReady)
	for name, claim := range d.claims() {
		text := claim.Annotations[guard.Annotation]
		want(d.world, name+" remembers, and tells no value", strings.Contains(text, "2025-01-20") && !strings.Contains(text, keyOne[2:]), true)
	}
	d.setConfig(withKey(keyTwo))
	d.remake(func(t *v2.Tenant) { t.Spec.Image = oldImage })
	d.refused("MINIO_KMS_SECRET_KEY", "2024-12-18")
	d.setConfig(withKey(keyOne))
	d.remake(func(t *v2.Tenant) { t.Spec.Image = "minio:1" })
	d.until(v2.ConditionReady)
}

func TestAgentsThatReportNoReleaseOutliveTheRecordAndTheSecret(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, pool("a", 1, 1))
	var pod corev1.Pod
	w.exists("t-a-0", &pod)
	delete(pod.Annotations, names.AgentStatusAnnotation)
	w.must(w.api.Update(t.Context(), &pod))
	w.loseRecord()
	w.loseSecret()
	w.startOperator()
	w.until(v2.ConditionReady)
}

func TestAnOlderReleaseWaitsForConsent(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, on(pool("a", 2, 2), fixed, "1Gi"))
	d.setImage(oldImage)
	consent := d.refused("2024-12-18", "2025-01-18")
	want(d.world, "the plan", d.predict().kinds(), []preview.EffectKind{preview.Refusal})
	d.annotate(v2.AcceptLossAnnotation, consent)
	d.until(v2.ConditionReady)
	want(d.world, "the image", d.minio.running.Image, oldImage)

	d.setImage("minio:1")
	d.until(v2.ConditionReady)
	back := d.tenant()
	back.Spec.Image = oldImage
	want(d.world, "the plan to take it back", d.predict(back).kinds(), []preview.EffectKind{preview.Refusal})
	d.setImage(oldImage)
	d.refused()
}

func TestAnUpgradeThatTheOperatorMissedIsRemembered(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, on(pool("a", 1, 4), fixed, "1Gi"))
	d.setImage(oldImage)
	d.annotate(v2.AcceptLossAnnotation, d.refused())
	d.until(v2.ConditionReady)
	d.setImage("minio:1")
	for d.record().Pending() == nil {
		d.tick(1)
	}
	for d.minio.running.Image == oldImage {
		d.runAgents()
	}
	d.remake(func(t *v2.Tenant) { t.Spec.Image = oldImage })
	d.refused("2025-01-20")
}

func TestAKeyFromAFileIsCopiedIntoTheGeneration(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, on(pool("a", 2, 2), fixed, "1Gi"))
	file := &corev1.Secret{ObjectMeta: named("key"), Data: map[string][]byte{"key": []byte(keyOne + "\r\n")}}
	d.must(d.api.Create(t.Context(), file))
	d.setConfig("MINIO_KMS_SECRET_KEY_FILE=/keys/key")
	d.edit(func(t *v2.Tenant) {
		t.Spec.AdditionalVolumes = []corev1.Volume{{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "key"}}}}
		t.Spec.AdditionalVolumeMounts = []corev1.VolumeMount{{Name: "key", MountPath: "/keys"}}
	})
	d.until(v2.ConditionReady)

	file.Data["key"] = []byte(keyTwo)
	d.must(d.api.Update(t.Context(), file))
	d.refused("the file of MINIO_KMS_SECRET_KEY_FILE")
	want(d.world, "the servers' key", d.minio.running.Getenv("MINIO_KMS_SECRET_KEY"), keyOne)
	want(d.world, "the file that they read", d.minio.running.Getenv("MINIO_KMS_SECRET_KEY_FILE"), "")
}

// Not every release of MinIO looks in /run/secrets, so a key there is not copied.
func TestAKeyFileIsGuardedLikeAVariable(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, on(pool("a", 2, 2), fixed, "1Gi"))
	file := &corev1.Secret{ObjectMeta: named("key"), Data: map[string][]byte{"key": []byte(keyOne)}}
	d.must(d.api.Create(t.Context(), file))
	d.setConfig("MINIO_KMS_SECRET_KEY_FILE=key")
	d.edit(func(t *v2.Tenant) {
		t.Spec.AdditionalVolumes = []corev1.Volume{{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "key"}}}}
		t.Spec.AdditionalVolumeMounts = []corev1.VolumeMount{{Name: "key", MountPath: "/run/secrets"}}
	})
	mounts := func(pod corev1.PodSpec) bool {
		return strings.Contains(fmt.Sprint(pod.Containers[0].VolumeMounts), "/run/secrets")
	}
	for range 100 {
		if d.tick(1); len(d.commits) > 0 {
			break
		}
	}
	for name, pod := range d.pods() {
		want(d.world, name+" has the file at the restart", mounts(pod.Spec), true)
	}
	d.until(v2.ConditionReady)
	want(d.world, "the Secret is watched", watch.Reads(d.tenant(), file), true)

	file.Data["key"] = []byte(keyTwo)
	d.must(d.api.Update(t.Context(), file))
	d.refused("the file of MINIO_KMS_SECRET_KEY_FILE")
	d.until(v2.ConditionEvictionsHeld, "static key")
	file.Data["key"] = []byte(keyOne)
	d.must(d.api.Update(t.Context(), file))
	d.until(v2.ConditionReady)

	d.edit(func(t *v2.Tenant) { t.Spec.AdditionalVolumeMounts = nil })
	d.refused()
	var set appsv1.StatefulSet
	d.exists("t-a", &set)
	want(d.world, "a new pod would have the file", mounts(set.Spec.Template.Spec), true)
	d.setConfig(withKey(keyOne))
	d.until(v2.ConditionReady)
}

func TestKESKeepsItsKeyStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pool("a", 1, 1))
	w.wantKES()
	setStore := func(vault string) {
		w.must(w.api.Update(t.Context(), &corev1.Secret{ObjectMeta: named("kes"), Data: map[string][]byte{"server-config.yaml": []byte("keystore: {vault: {" + vault + "}}")}}))
	}
	template := func() corev1.PodTemplateSpec {
		var set appsv1.StatefulSet
		w.exists("t-kes", &set)
		return set.Spec.Template
	}
	setStore("endpoint: v, approle: {secret: hunter2}")
	w.tick(2)
	w.setReadyKES(1)
	w.until(v2.ConditionReady)
	setStore("endpoint: v, approle: {secret: hunter3}")
	w.tick(1)
	w.setReadyKES(1)
	w.until(v2.ConditionReady)

	before := template()
	setStore("endpoint: v, prefix: p")
	consent := w.refused("keystore.vault.prefix")
	want(w, "the plan", w.predict().kinds(), []preview.EffectKind{preview.Refusal})
	want(w, "the template of KES", template(), before)
	w.annotate(v2.AcceptLossAnnotation, consent)
	w.tick(1)
	w.setReadyKES(1)
	w.until(v2.ConditionReady)
	setStore("endpoint: v")
	w.refused()
}

func TestATenantFromBeforeTheMemoryIsLearnedAsItRuns(t *testing.T) {
	t.Parallel()
	w := keyedWorld(t)
	var claims corev1.PersistentVolumeClaimList
	w.must(w.api.List(t.Context(), &claims))
	setAll := func(text string) {
		for _, listed := range claims.Items {
			var claim corev1.PersistentVolumeClaim
			w.exists(listed.Name, &claim)
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, guard.Annotation, text)
			w.must(w.api.Update(t.Context(), &claim))
		}
	}
	setAll("")
	w.until(v2.ConditionReady)
	want(w, "restarts", len(w.commits), 1)
	setAll("")
	w.setConfig("")
	w.refused()
	setAll(`{"version":2}`)
	w.until(v2.ConditionStalled, status.UnusableState, guard.Annotation)
}

func TestThePlanSaysWhatANewPasswordEnds(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, pool("a", 1, 1))
	plan := w.predict(&corev1.Secret{ObjectMeta: named("config"), Data: map[string][]byte{"config.env": []byte(credentials + "MINIO_ROOT_PASSWORD=hunter3hunter3")}})
	want(w, "effects", plan.kinds(), []preview.EffectKind{preview.Pause})
	want(w, "a note on sessions", strings.Contains(strings.Join(plan.Notes, " "), "ends every session"), true)
}

func TestNoPoolJoinsInWhichAReadDestroysAWrite(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, pool("a", 2, 8))
	add := func(p v2.Pool) { w.edit(func(t *v2.Tenant) { t.Spec.Pools = append(t.Spec.Pools, p) }) }
	add(pool("b", 2, 4))
	w.until(v2.ConditionReady)
	want(w, "warnings with parity for half a set", len(w.tenant().Status.Warnings), 0)

	w.setConfig("MINIO_STORAGE_CLASS_STANDARD=EC:3")
	want(w, "the consent to less parity", w.refused("in pool b,"), "racing-reads-b")
	w.setConfig("")
	w.until(v2.ConditionReady)

	edited := w.tenant()
	edited.Spec.Pools = append(edited.Spec.Pools, pool("c", 2, 8))
	want(w, "the plan", w.predict(edited).kinds()[0], preview.Refusal)
	add(pool("c", 2, 8))
	w.annotate(v2.AcceptLossAnnotation, w.refused("in pool c,", "pgsty/silo"))
	w.until(v2.ConditionReady)
	want(w, "the pools", len(w.minio.running.Pools), 3)

	// A risk that the tenant already runs is told, and holds nothing up.
	w.annotate(v2.AcceptLossAnnotation, "")
	w.setConfig("MINIO_BROWSER=off")
	w.until(v2.ConditionReady)
	w.remake(func(*v2.Tenant) {})
	w.until(v2.ConditionReady)
	want(w, "a warning", strings.Contains(strings.Join(w.tenant().Status.Warnings, ""), "in pool c,"), true)
}

func TestAParityThatMinIOHasStoredCountsToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pool("a", 2, 4))
	w.reconciler.options.HealthInterval = time.Hour
	w.booted().tick(3)
	// The fake API server counts no generations.
	setPools := func(pools ...v2.Pool) {
		w.edit(func(t *v2.Tenant) { t.Spec.Pools, t.Generation = pools, t.Generation+1 })
	}
	w.minio.storedParity = 2
	setPools(pool("a", 2, 4), pool("b", 2, 4))
	w.refused("in pool b,")
	// This is the status that a pass leaves if it has asked MinIO and then meets a conflict.
	unwritten := w.tenant()
	unwritten.Status.Parity = new(int32(4))
	w.must(w.api.Status().Update(t.Context(), unwritten))
	w.tick(1)
	want(w, "the parity", *w.tenant().Status.Parity, 2)
	w.setConfig("MINIO_STORAGE_CLASS_STANDARD=EC:4")
	w.until(v2.ConditionReady)
	w.wantList("a", "b")

	w.minio.storedParity = 0
	w.setConfig("")
	w.until(v2.ConditionReady)
	w.minio.storedParity, w.minio.buckets = 2, []servers.Bucket{{Name: "photos"}}
	setPools(going(pool("a", 2, 4)), pool("b", 2, 4))
	w.until(v2.ConditionStalled, status.DrainUnsafe, ":reads")
	want(w, "a warning", strings.Contains(strings.Join(w.tenant().Status.Warnings, ""), "in pool b,"), true)
}

func TestANewTenantWithSuchAPoolNeedsConsentOrAFixedServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, pool("a", 3, 1), pool("b", 3, 1))
	w.annotate(v2.AcceptLossAnnotation, w.refused("in pool b,"))
	w.until(v2.ConditionReady)

	racing := protocol.Pools{{Name: "a", Servers: 3, SetSize: 3, Parity: 1}, {Name: "b", Servers: 3, SetSize: 3, Parity: 1}}
	for server, losses := range map[guard.Server]int{
		{Image: "pgsty/silo:RELEASE.2026-10-18T00-00-00Z"}:          0,
		{Image: "pgsty/silo:latest", Release: "2026-11-09"}:         0,
		{Image: "pgsty/silo:latest", Release: "2026-09-03"}:         1,
		{Image: "pgsty/silo:latest", Release: names.UnknownRelease}: 1,
		{Image: "another/fork:latest", Release: "2026-11-09"}:       1,
	} {
		want(w, fmt.Sprint("losses with ", server), len(new(guard.Judge).Pools(guard.Deployment{}, guard.Deployment{Pools: racing, Server: server})), losses)
	}
}

func TestAnImageWithoutTheFixPutsSuchAPoolAtRisk(t *testing.T) {
	t.Parallel()
	w := newWorld(t, on(pool("a", 3, 1), fixed, "1Gi"), on(pool("b", 3, 1), fixed, "1Gi")).withDisks().world
	w.annotate(v2.AcceptLossAnnotation, "racing-reads-b")
	w.setImage("pgsty/silo:late")
	w.until(v2.ConditionReady)
	w.annotate(v2.AcceptLossAnnotation, "")

	edited := w.tenant()
	edited.Spec.Image = "mirror/silo:late"
	want(w, "a refusal of an image that is yet unseen", slices.Contains(w.predict(edited).kinds(), preview.Refusal), false)
	w.setImage(edited.Spec.Image)
	w.until(v2.ConditionReady)
	want(w, "the image", w.minio.running.Image, "mirror/silo:late")

	w.setImage("another/fork:late")
	want(w, "the consent", w.refused("in pool b,"), "racing-reads-b")
}

func TestATenantWithSuchAPoolIsAdopted(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 3, 1), pool("b", 3, 1))
	o.adopt()
	want(o.world, "a warning", strings.Contains(strings.Join(o.tenant().Status.Warnings, ""), "in pool b,"), true)
}
