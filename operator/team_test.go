package operator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

const readsLogs = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["s3:GetObject"],"Resource":["arn:aws:s3:::logs/*"]}]}`

func inline(name, document string) v2.Policy {
	return v2.Policy{Name: name, Document: &apiextensionsv1.JSON{Raw: []byte(document)}}
}

func TestATeamFromTheSpec(t *testing.T) {
	t.Parallel()
	w, store := storeWorld(t)
	w.edit(func(t *v2.Tenant) {
		t.Spec.Policies = []v2.Policy{inline("logs", readsLogs)}
		t.Spec.Users = []v2.User{{Name: "app", Generate: true, Policies: []string{"logs"}}}
		t.Spec.Buckets = []v2.Bucket{{Name: "logs", Region: "eu", BucketSettings: v2.BucketSettings{Versioning: v2.VersioningEnabled}}}
	})
	w.until(v2.ConditionReady)
	var secret corev1.Secret
	w.exists("app", &secret)
	name := string(secret.Data["AWS_ACCESS_KEY_ID"])
	want(w, "the user's name has the Secret's", strings.HasPrefix(name, "app-"), true)
	want(w, "the user's policies", store.users[name].Policies, []string{"logs"})
	want(w, "its password", store.passwords[name], string(secret.Data["AWS_SECRET_ACCESS_KEY"]))
	want(w, "the endpoint", string(secret.Data["AWS_ENDPOINT_URL"]), "http://minio.ns.svc.cluster.local")
	want(w, "fields without effect", w.tenant().Status.NotInEffect, []string{"spec.buckets[logs].region"})

	foreign := []v2.LifecycleRule{{ExpirationDays: 1}}
	store.policies["logs"], store.settings["logs"] = "{}", v2.BucketSettings{Versioning: v2.VersioningSuspended, Lifecycle: foreign}
	w.tick(20)
	want(w, "the policy is back", minio.SamePolicy([]byte(store.policies["logs"]), []byte(readsLogs)), true)
	want(w, "the bucket", store.settings["logs"], v2.BucketSettings{Versioning: v2.VersioningEnabled, Lifecycle: foreign})

	w.must(w.api.Delete(t.Context(), &secret))
	w.tick(3)
	w.exists("app", &secret)
	want(w, "the users after a rotation", len(store.users), 1)
	want(w, "the new password", store.passwords[name], string(secret.Data["AWS_SECRET_ACCESS_KEY"]))
}

func TestAUserThatLeavesTheListIsDisabled(t *testing.T) {
	t.Parallel()
	w, store := storeWorld(t)
	disabled := func() []bool {
		w.tick(3)
		return []bool{store.users["alice"].Disabled, store.users["bob"].Disabled}
	}
	w.putUser("alice", "alice", "hunter2hunter2")
	w.putUser("bob", "bob", "hunter2hunter2")
	w.listUsers("alice", "bob")
	w.until(v2.ConditionReady)

	w.must(w.api.Delete(t.Context(), &corev1.Secret{ObjectMeta: named("alice")}))
	want(w, "disabled, with a Secret missing", disabled(), []bool{false, false})
	w.listUsers("bob")
	w.startOperator()
	want(w, "disabled, with its entry gone too", disabled(), []bool{true, false})

	w.putUser("alice", "alice", "hunter2hunter2")
	w.must(store.SetEnabled(t.Context(), "bob", false))
	w.listUsers("alice")
	want(w, "disabled, once the first is back", disabled(), []bool{false, true})
	w.listUsers("bob")
	want(w, "disabled, with the one back that an administrator disabled", disabled(), []bool{true, true})
	w.listUsers("alice")
	w.tick(3)
	w.listUsers()
	want(w, "disabled, with no list", disabled(), []bool{true, true})
}

func TestAPolicyIsReadAsUsersSaveIt(t *testing.T) {
	t.Parallel()
	w, store := storeWorld(t)
	files := map[string]string{
		"windows": "\uFEFF" + strings.ReplaceAll(readsLogs, ",", ",\r\n\t") + "\r\n\r\n",
		"yaml":    "Version: '2012-10-17'\nStatement:\n- {Effect: Allow, Action: s3:GetObject, Resource: 'arn:aws:s3:::logs/*'}\n",
		"twice":   `{"Version":"2012-10-17","Statement":[{"Effect":"Deny"}],"Statement":[]}`,
		"quotes":  strings.ReplaceAll(readsLogs, `"`, "”"),
	}
	w.must(w.api.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("policies"), Data: files}))
	w.edit(func(t *v2.Tenant) {
		t.Spec.Policies = []v2.Policy{inline("readonly", readsLogs), {Name: "empty"}, inline("string", fmt.Sprintf("%q", readsLogs))}
		for _, key := range []string{"twice", "quotes", "missing", "windows", "yaml"} {
			t.Spec.Policies = append(t.Spec.Policies, v2.Policy{Name: key, ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "policies"}, Key: key}})
		}
	})
	w.until(v2.ConditionStalled, `"readonly": that is one of MinIO's own`, `"empty": it needs either`, `"twice": its document`, `"quotes": its document`, `"missing": ConfigMap`)
	want(w, "policies written", len(store.policies), 3)
	for name, document := range store.policies {
		want(w, name+" is the same policy", minio.SamePolicy([]byte(document), []byte(readsLogs)), true)
	}
}

func TestASettingThatIsRefusedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w, store := storeWorld(t)
	rules := []v2.LifecycleRule{{Prefix: "tmp/", ExpirationDays: 7}}
	w.edit(func(t *v2.Tenant) {
		t.Spec.Buckets = []v2.Bucket{{Name: "logs", BucketSettings: v2.BucketSettings{Encryption: &v2.BucketEncryption{Type: v2.EncryptionS3}, Lifecycle: rules}}}
	})
	w.until(v2.ConditionStalled, `"logs": MinIO refuses its encryption`)
	want(w, "the rules", store.settings["logs"].Lifecycle, rules)
	w.edit(func(t *v2.Tenant) {
		t.Spec.Buckets[0].BucketSettings = v2.BucketSettings{Lifecycle: []v2.LifecycleRule{}}
	})
	w.until(v2.ConditionReady)
	want(w, "rules after an empty list", len(store.settings["logs"].Lifecycle), 0)
}

func TestALongListCostsAnIdleTenantNoMoreThanAShortOne(t *testing.T) {
	t.Parallel()
	const entries = 100
	w, store := storeWorld(t)
	w.edit(func(t *v2.Tenant) {
		for i := range entries {
			t.Spec.Users = append(t.Spec.Users, v2.User{Name: fmt.Sprint("user-", i), Generate: true, Policies: []string{"readonly"}})
			t.Spec.Buckets = append(t.Spec.Buckets, v2.Bucket{Name: fmt.Sprint("bucket-", i), BucketSettings: v2.BucketSettings{Versioning: v2.VersioningEnabled}})
		}
	})
	w.until(v2.ConditionReady)
	w.tick(2)
	minute := func() { w.now = w.now.Add(time.Minute); w.tick(1) }
	writes, reads := w.writes+store.changes, store.reads
	minute()
	want(w, "writes, and entries looked at", []int{w.writes + store.changes - writes, store.reads - reads}, []int{0, 20})

	clear(store.settings)
	for range entries / 10 {
		minute()
	}
	want(w, "buckets put right in turn", len(store.settings), entries)
}
