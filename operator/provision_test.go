package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/addons/provision"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/publish"
)

// fakeStore stands in for MinIO's users and buckets.
type fakeStore struct {
	users     map[string]minio.User
	passwords map[string]string
	// locks has every bucket.
	locks   map[string]bool
	ldap    bool
	changes int
	down    error
}

func storeWorld(t *testing.T) (*world, *fakeStore) {
	w := readyWorld(t, pool("a", 1, 1))
	return w, &w.store
}

func (s *fakeStore) User(_ context.Context, name string, _ bool) (minio.User, error) {
	return s.users[name], nil
}

func (s *fakeStore) HasPassword(_ context.Context, name, password string) (bool, error) {
	return s.passwords[name] == password, nil
}

func (s *fakeStore) SetPassword(_ context.Context, name, password string) error {
	s.changes++
	s.users[name], s.passwords[name] = minio.User{Exists: true, Entitled: s.users[name].Entitled}, password
	return nil
}

func (s *fakeStore) AttachPolicy(_ context.Context, name, _ string, ldap bool) error {
	s.changes++
	s.users[name], s.ldap = minio.User{Exists: true, Entitled: true}, ldap
	return nil
}

func (s *fakeStore) Buckets(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(s.locks)), nil
}

func (s *fakeStore) MakeBucket(_ context.Context, name, _ string, objectLock bool) error {
	s.changes++
	s.locks[name] = objectLock
	return nil
}

func (s *fakeStore) HasObjectLock(_ context.Context, name string) (bool, error) {
	return s.locks[name], nil
}

func (w *world) putSecretData(name string, data map[string][]byte) {
	secret := &corev1.Secret{ObjectMeta: named(name), Data: data}
	if w.exists(name, &corev1.Secret{}) {
		w.must(w.api.Update(w.t.Context(), secret))
	} else {
		w.must(w.api.Create(w.t.Context(), secret))
	}
}

func (w *world) putUser(secret, name, password string) {
	w.putSecretData(secret, map[string][]byte{provision.NameKey: []byte(name), provision.PasswordKey: []byte(password)})
}

func (w *world) listUsers(secrets ...string) {
	w.edit(func(t *v2.Tenant) {
		t.Spec.Users = nil
		for _, name := range secrets {
			t.Spec.Users = append(t.Spec.Users, v2.User{Name: name})
		}
	})
}

func TestUsersFollowTheirSecrets(t *testing.T) {
	w, store := storeWorld(t)
	w.putUser("one", "\uFEFFalice\r\n", "hunter2-first\n")
	w.listUsers("one")
	w.until(v2.ConditionUsersReady)
	want(w, "passwords", store.passwords, map[string]string{"alice": "hunter2-first"})
	want(w, "provisionedUsers", w.tenant().Status.ProvisionedUsers, true)

	store.changes, w.writes = 0, 0
	w.tick(20)
	want(w, "writes and changes while idle", w.writes+store.changes, 0)

	w.putUser("one", "alice", "hunter2-second")
	w.reconcile()
	want(w, "password", store.passwords["alice"], "hunter2-second")
	want(w, "changes, of which none to the policies", store.changes, 1)

	delete(store.users, "alice")
	w.tick(20)
	want(w, "a deleted user", store.users["alice"], minio.User{Exists: true, Entitled: true})

	store.users["alice"] = minio.User{Exists: true, Disabled: true}
	w.putUser("one", "alice", "hunter2-third")
	w.reconcile()
	want(w, "a disabled user", store.users["alice"], minio.User{Exists: true, Disabled: true})

	w.listUsers()
	w.reconcile()
	want(w, "condition", meta.FindStatusCondition(w.tenant().Status.Conditions, v2.ConditionUsersReady), nil)
	want(w, "restarts", len(w.commits), 0)
}

func TestLDAPUsersGetOnlyThePolicy(t *testing.T) {
	w, store := storeWorld(t)
	w.setConfig("MINIO_IDENTITY_LDAP_SERVER_ADDR=ldap:636")
	w.annotate(v2.AcceptLossAnnotation, w.refused("LDAP"))
	w.putUser("one", "uid=alice,dc=example", "")
	w.listUsers("one")
	w.until(v2.ConditionReady)
	want(w, "attached through LDAP", store.ldap && store.users["uid=alice,dc=example"].Entitled, true)
	want(w, "passwords", len(store.passwords), 0)
}

func TestABadEntryBlocksNothingElse(t *testing.T) {
	w, store := storeWorld(t)
	store.locks["plain"] = false
	w.putUser("short", "hunter2", "hunter2")
	w.putUser("root", "root", "hunter2-root")
	w.putUser("good", "alice", "hunter2-first")
	w.putUser("twin", "alice", "hunter2-other")
	w.listUsers("gone", "a/b", "short", "root", "good", "twin")
	w.edit(func(t *v2.Tenant) {
		t.Spec.Buckets = []v2.Bucket{{Name: "Bad_Name"}, {}, {Name: "plain", ObjectLock: true}, {Name: "locked", ObjectLock: true}}
	})
	w.until(v2.ConditionStalled, provision.Refused, `"gone": it does not exist`, `"a/b": it does not exist`, `"short": CONSOLE_SECRET_KEY needs`,
		"is the root user", `"twin": Secret "good" gives`, `"Bad_Name"`, "cannot be empty", `"plain": it exists without object lock`)
	want(w, "passwords", store.passwords, map[string]string{"alice": "hunter2-first"})
	want(w, "buckets", store.locks, map[string]bool{"plain": false, "locked": true})
	s := w.tenant().Status
	want(w, "provisioned", s.ProvisionedUsers || s.ProvisionedBuckets, false)
	want(w, "a secret value in the status", strings.Contains(fmt.Sprint(s), "hunter2") || strings.Contains(fmt.Sprint(s), "alice"), false)

	w.setConfig("A=1")
	w.tick(10)
	want(w, "restarts", len(w.commits), 1)
}

func TestProvisioningDoesNotHideTheRealCause(t *testing.T) {
	w := newWorld(t, pool("a", 1, 1))
	w.setConfig("MINIO_STORAGE_CLASS_STANDARD=EC:4")
	w.putUser("one", "alice", "hunter2-first")
	w.listUsers("one")
	w.until(v2.ConditionStalled, "parity")
	want(w, "a pod exists", w.exists("t-a-0", &corev1.Pod{}), false)
	want(w, "provisionedUsers", w.tenant().Status.ProvisionedUsers, false)
}

func TestBucketServices(t *testing.T) {
	w, store := storeWorld(t)
	const target = "minio.ns.svc.cluster.local"
	owner := []metav1.OwnerReference{*metav1.NewControllerRef(w.tenant(), v2.GroupVersion.WithKind(v2.Kind))}
	inherited := &corev1.Service{ObjectMeta: named("old"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: target}}
	inherited.OwnerReferences = owner
	w.must(errors.Join(w.api.Create(t.Context(), inherited), w.api.Create(t.Context(), &corev1.Service{ObjectMeta: named("database")})))
	aliases := func() (found []string) {
		var services corev1.ServiceList
		w.must(w.api.List(t.Context(), &services))
		for _, svc := range services.Items {
			if svc.Spec.ExternalName == target {
				found = append(found, svc.Name)
			}
		}
		return found
	}
	store.locks = map[string]bool{"photos": false, "old": false, "database": false, "t-hl": false, "t-kes-hl-svc": false, "a.b": false}
	w.edit(func(t *v2.Tenant) { t.Spec.S3 = &v2.S3Features{BucketDNS: true} })
	w.until(v2.ConditionBucketDNSReady, "a.b (not a name", "database (name taken)", "t-hl (name taken)")
	w.until(v2.ConditionReady)
	want(w, "aliases", aliases(), []string{"old", "photos"})
	w.writes = 0
	w.tick(3)
	want(w, "writes while idle", w.writes, 0)

	store.down = errors.New("connection refused")
	w.until(v2.ConditionReconciling, "connection refused")
	want(w, "aliases while MinIO is silent", aliases(), []string{"old", "photos"})

	store.down, store.locks = nil, map[string]bool{"new": false, "photos": false}
	w.until(v2.ConditionReady)
	want(w, "aliases", aliases(), []string{"new", "photos"})

	w.edit(func(t *v2.Tenant) { t.Spec.S3 = nil })
	w.until(v2.ConditionReady)
	want(w, "aliases", aliases(), nil)
	want(w, "others' Services stay", w.exists("database", &corev1.Service{}) && w.exists("t-hl", &corev1.Service{}), true)

	w.setConfig("MINIO_DOMAIN=example.com")
	w.edit(func(t *v2.Tenant) { t.Spec.Features = &v2.Features{BucketDNS: true} })
	w.until(v2.ConditionStalled, "MINIO_DOMAIN")
}

func TestARenewalIsNudgedAndAnExpiryAnnounced(t *testing.T) {
	w := readyWorld(t, pool("a", 1, 1))
	put := func(name string) {
		cert, key, err := certutil.GenerateSelfSignedCertKey("client", nil, nil)
		w.must(err)
		w.putSecretData(name, map[string][]byte{"tls.crt": cert, "tls.key": key})
	}
	nudge := func() string {
		var pod corev1.Pod
		w.exists("t-a-0", &pod)
		return pod.Annotations[publish.NudgeAnnotation]
	}
	put("client")
	w.edit(func(t *v2.Tenant) { t.Spec.ExternalClientCertSecrets = []v2.CertificateSecret{{Name: "client"}} })
	w.until(v2.ConditionReady)
	before := nudge()
	put("client")
	w.tick(1)
	want(w, "nudged", nudge() != before, true)
	w.tick(1)
	w.writes = 0
	w.tick(3)
	want(w, "writes afterwards", w.writes, 0)
	want(w, "restarts, for adding it", len(w.commits), 1)

	w.events, w.now = nil, time.Now()
	w.edit(func(t *v2.Tenant) { t.Spec.CertExpiryAlertThreshold = new(int32(400)) })
	w.tick(3)
	want(w, "events", w.events, []string{"CertificateExpiring"})
}
