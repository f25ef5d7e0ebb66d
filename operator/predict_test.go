package operator

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/preview"
)

type prediction struct{ preview.Prediction }

// predict fails the test if the prediction tells a secret.
func (w *world) predict(edits ...client.Object) prediction {
	w.t.Helper()
	p, err := preview.Predict(w.t.Context(), w.api, key(tenantName), edits)
	w.must(err)
	if text, _ := json.Marshal(p); strings.Contains(string(text), "hunter") {
		w.t.Errorf("a secret is told: %s", text)
	}
	return prediction{p}
}

func (p prediction) kinds() (kinds []preview.EffectKind) {
	for _, e := range p.Effects {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

func (p prediction) items(kind preview.EffectKind) (items []string) {
	for _, e := range p.Effects {
		if e.Kind == kind {
			items = append(items, e.Items...)
		}
	}
	slices.Sort(items)
	return items
}

// Each prediction is held against what the reconciler then does.
func TestPredictionsComeTrue(t *testing.T) {
	t.Parallel()
	type edit func(*v2.TenantSpec, *corev1.Secret)
	setting := func(lines string) edit {
		return func(_ *v2.TenantSpec, s *corev1.Secret) { s.Data["config.env"] = []byte(credentials + lines) }
	}
	spec := func(change func(*v2.TenantSpec)) edit { return func(s *v2.TenantSpec, _ *corev1.Secret) { change(s) } }
	for _, c := range []struct {
		name  string
		edit  edit
		kinds []preview.EffectKind
	}{
		{"a comment", setting("# hunter3\n"), nil},
		{"another order of pools", spec(func(s *v2.TenantSpec) { slices.Reverse(s.Pools) }), nil},
		{"a Service", spec(func(s *v2.TenantSpec) { s.ExposeServices = &v2.ExposeServices{MinIO: true} }), []preview.EffectKind{preview.LiveUpdate}},
		{"a setting", setting("MINIO_X=hunter3\n"), []preview.EffectKind{preview.Pause}},
		{"a pool's pods", spec(func(s *v2.TenantSpec) { s.Pools[0].Annotations = map[string]string{"note": "new"} }), []preview.EffectKind{preview.Roll}},
		{"the image", spec(func(s *v2.TenantSpec) { s.Image = "minio:2" }), []preview.EffectKind{preview.Pause, preview.Roll}},
		{"a new pool", spec(func(s *v2.TenantSpec) { s.Pools = append(s.Pools, on(pool("c", 1, 4), fixed, "1Gi")) }), []preview.EffectKind{preview.AddPool}},
		{"a drain", spec(func(s *v2.TenantSpec) { s.Pools[1].Decommission = true }), []preview.EffectKind{preview.Drain}},
		{"larger volumes", spec(func(s *v2.TenantSpec) { s.Pools[0] = on(s.Pools[0], elastic, "2Gi") }), []preview.EffectKind{preview.GrowVolumes}},
		{"other volumes", spec(func(s *v2.TenantSpec) { s.Pools[0] = movedTo(s.Pools[0], fixed, "1Gi") }), []preview.EffectKind{preview.ReplaceVolumes}},
		{"other volumes without consent", spec(func(s *v2.TenantSpec) { s.Pools[0] = on(s.Pools[0], fixed, "1Gi") }), []preview.EffectKind{preview.Refusal}},
		{"more servers", spec(func(s *v2.TenantSpec) { s.Pools[0].Servers = 8 }), []preview.EffectKind{preview.Refusal}},
		{"a pool's entry gone", spec(func(s *v2.TenantSpec) { s.Pools = s.Pools[:1] }), []preview.EffectKind{preview.Refusal}},
		{"a short password", setting("MINIO_ROOT_PASSWORD=hunter\n"), []preview.EffectKind{preview.Refusal}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := diskWorld(t, on(pool("a", 4, 1), elastic, "1Gi"), on(pool("b", 1, 4), fixed, "1Gi"))
			tenant, secret, pods, claims := d.tenant(), &corev1.Secret{}, d.pods(), d.claims()
			d.exists("config", secret)
			c.edit(&tenant.Spec, secret)
			p := d.predict(tenant, secret)
			want(d.world, "effects", p.kinds(), c.kinds)
			want(d.world, "notes", slices.ContainsFunc(p.Notes, func(n string) bool { return strings.Contains(n, "without the edit") }), false)

			d.must(errors.Join(d.api.Update(t.Context(), tenant), d.api.Update(t.Context(), secret)))
			if slices.Contains(c.kinds, preview.Refusal) {
				d.until(v2.ConditionStalled)
				want(d.world, "reason", meta.FindStatusCondition(d.tenant().Status.Conditions, v2.ConditionStalled).Reason, p.Effects[0].Reason)
			} else {
				d.until(v2.ConditionReady)
				want(d.world, "what is left", d.predict().kinds(), nil)
			}
			var replaced, grown []string
			for name, pod := range d.pods() {
				if old := pods[name]; old != nil && old.UID != pod.UID && d.deleted == nil {
					replaced = append(replaced, name)
				}
			}
			for name, claim := range d.claims() {
				if old := claims[name]; old != nil && !old.Spec.Resources.Requests.Storage().Equal(*claim.Spec.Resources.Requests.Storage()) {
					grown = append(grown, name)
				}
			}
			pauses := min(len(p.items(preview.Pause)), 1) + min(len(p.items(preview.AddPool)), 1) + len(p.items(preview.Drain))
			want(d.world, "pauses", len(d.commits), pauses)
			want(d.world, "replaced pods", slices.Sorted(slices.Values(replaced)), p.items(preview.Roll))
			want(d.world, "grown volumes", slices.Sorted(slices.Values(grown)), p.items(preview.GrowVolumes))
			want(d.world, "deleted volumes", slices.Sorted(slices.Values(d.deleted)), p.items(preview.ReplaceVolumes))
		})
	}
}

func TestAPredictionKnowsAFailedGenerationAndANewTenant(t *testing.T) {
	w := newWorld(t, pool("a", 2, 2))
	want(w, "before the first pass", w.predict().items(preview.AddPool), []string{"a"})
	w.until(v2.ConditionReady)
	w.setConfig(fatalSetting + "=hunter3\n")
	w.until(v2.ConditionStalled, "back on generation")
	want(w, "the same again", w.predict().kinds(), []preview.EffectKind{preview.Refusal})
	good := &corev1.Secret{ObjectMeta: named("config"), Data: map[string][]byte{"config.env": []byte(credentials)}}
	want(w, "the edit undone", w.predict(good).kinds(), nil)
}

func TestAPredictionWaitsForAdoption(t *testing.T) {
	t.Parallel()
	o := newOldWorld(t, pool("a", 4, 1))
	want(o.world, "before consent", o.predict().Effects[0].Reason, "NotAdopted")
	o.annotate(v2.AdoptAnnotation, "true")
	if _, err := preview.Predict(t.Context(), o.api, key(tenantName), nil); err == nil || !strings.Contains(err.Error(), "adopt --dry-run") {
		t.Errorf("during adoption: %v", err)
	}
	o.until(v2.ConditionReady)
	want(o.world, "once adopted", o.predict().kinds(), nil)
}

func TestTwoObjectsMayCostTwoPauses(t *testing.T) {
	w := readyWorld(t, pool("a", 1, 1))
	tenant, secret := w.tenant(), &corev1.Secret{ObjectMeta: named("config"), Data: map[string][]byte{"config.env": []byte(credentials + "A=1")}}
	want(w, "notes when only the Secret differs", w.predict(secret, tenant).Notes, nil)
	tenant.Spec.Env = []corev1.EnvVar{{Name: "B", Value: "1"}}
	want(w, "a second pause", strings.Contains(strings.Join(w.predict(secret, tenant).Notes, " "), "a second pause"), true)
}

func TestOnlyAChangedUserSecretIsAnUpdate(t *testing.T) {
	w := readyWorld(t, pool("a", 1, 1))
	user := &corev1.Secret{ObjectMeta: named("alice"), Data: map[string][]byte{"CONSOLE_ACCESS_KEY": []byte("alice"), "CONSOLE_SECRET_KEY": []byte("hunter3hunter3")}}
	w.must(w.api.Create(t.Context(), user))
	w.edit(func(t *v2.Tenant) { t.Spec.Users = []v2.User{{Name: user.Name}} })
	want(w, "the same Secret", w.predict(user).kinds(), nil)
	user.Data["CONSOLE_SECRET_KEY"] = []byte("hunter4hunter4")
	want(w, "another password", w.predict(user).items(preview.LiveUpdate), []string{"the user in Secret alice"})
}

func TestEveryGrantShowsInThePlan(t *testing.T) {
	w := readyWorld(t, pool("a", 1, 1))
	w.putUser("one", "alice", "hunter2-first")
	with := func(policies ...string) *v2.Tenant {
		tenant := w.tenant()
		tenant.Spec.Users = []v2.User{{Name: "one", Policies: policies}}
		return tenant
	}
	want(w, "a new entry", w.predict(with("readwrite", "diagnostics")).items(preview.Grant), []string{"the user in Secret one (diagnostics, readwrite)"})
	want(w, "an entry without policies", w.predict(with()).kinds(), []preview.EffectKind{preview.LiveUpdate})
	want(w, "its note", strings.Contains(strings.Join(w.predict(with()).Notes, " "), "a new user gets no rights"), true)

	w.grant("readonly")
	granted := []string{"the user in Secret one (readonly)"}
	want(w, "a grant that is outstanding", w.predict(w.tenant()).items(preview.Grant), granted)
	w.until(v2.ConditionUsersReady)
	want(w, "a grant that is in place", w.predict(w.tenant()).kinds(), nil)
	want(w, "another policy", w.predict(with("consoleAdmin")).items(preview.Grant), []string{"the user in Secret one (consoleAdmin)"})
	other := &corev1.Secret{ObjectMeta: named("one"), Data: map[string][]byte{v2.UserNameKey: []byte("bob"), v2.UserPasswordKey: []byte("hunter2-first")}}
	want(w, "another user in the Secret", w.predict(other).items(preview.Grant), granted)
}

func TestThePlanMarksWhatDeletesOrGrants(t *testing.T) {
	t.Parallel()
	w, _ := storeWorld(t)
	old := v2.LifecycleRule{Prefix: "tmp/", ExpirationDays: 7}
	w.edit(func(t *v2.Tenant) {
		t.Spec.Users = []v2.User{{Name: "app", Generate: true}}
		t.Spec.Buckets = []v2.Bucket{{Name: "logs", BucketSettings: v2.BucketSettings{Lifecycle: []v2.LifecycleRule{old}}}}
	})
	w.until(v2.ConditionReady)
	plan := func(edit func(*v2.TenantSpec)) prediction {
		tenant := w.tenant()
		edit(&tenant.Spec)
		return w.predict(tenant)
	}

	p := plan(func(s *v2.TenantSpec) {
		s.Users, s.Policies = nil, []v2.Policy{inline("logs", readsLogs)}
		s.Buckets[0].Lifecycle, s.Buckets[0].Anonymous = []v2.LifecycleRule{old, {ExpirationDays: 1}}, v2.AnonymousPublic
	})
	want(w, "expiring", p.items(preview.ExpireObjects), []string{"logs/* (objects after 1 days)"})
	want(w, "granted", p.items(preview.Grant), []string{"logs", "logs (public)"})
	want(w, "disabled", len(p.items(preview.DisableUsers)), 1)

	p = plan(func(s *v2.TenantSpec) { s.Buckets = nil })
	want(w, "a note says that the rule stays", strings.Contains(strings.Join(p.Notes, ""), "go on deleting"), true)

	p = plan(func(s *v2.TenantSpec) {
		s.Stopped, s.Restart = true, &v2.Restart{Windows: []v2.Window{{Schedule: "weekly"}}}
	})
	want(w, "a stop behind a bad window", p.kinds(), []preview.EffectKind{preview.Refusal, preview.LiveUpdate, preview.Stop})
}
