package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	s3 "github.com/minio/minio-go/v7"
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
	locks    map[string]bool
	settings map[string]v2.BucketSettings
	policies map[string]string
	ldap     bool
	// changes counts the writes, and reads the looks at a user or a bucket.
	changes, reads int
	down           error
	// loading is set while the server has yet to load its users, and stuck if that never ends.
	loading, stuck bool
	// lost is the error of a grant that has taken effect.
	lost error
}

func storeWorld(t *testing.T) (*world, *fakeStore) {
	w := readyWorld(t, pool("a", 1, 1))
	return w, &w.store
}

func (s *fakeStore) awaitLoad() error {
	if s.stuck {
		return context.DeadlineExceeded
	}
	s.loading = false
	return nil
}

// User knows nobody while it loads, as MinIO does when a read fails then.
func (s *fakeStore) User(_ context.Context, name string, _ bool) (minio.User, error) {
	if s.reads++; s.loading {
		return minio.User{}, nil
	}
	return s.users[name], nil
}

func (s *fakeStore) PolicyDocument(_ context.Context, name string) ([]byte, error) {
	if document, found := s.policies[name]; found {
		return []byte(document), nil
	}
	if name == "absent" {
		return nil, minio.ErrNoSuchPolicy
	}
	return []byte("{}"), nil
}

func (s *fakeStore) HasPassword(_ context.Context, name, password string) (bool, error) {
	return s.passwords[name] == password, nil
}

func (s *fakeStore) SetPassword(_ context.Context, name, password string) error {
	s.changes++
	user := s.users[name]
	user.Exists, user.Disabled = true, false
	s.users[name], s.passwords[name] = user, password
	return nil
}

func (s *fakeStore) SetPolicies(_ context.Context, name string, policies []string, ldap bool) error {
	s.changes++
	user := s.users[name]
	user.Exists, user.Policies = true, policies
	s.users[name], s.ldap = user, ldap
	return s.lost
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

func (s *fakeStore) SetEnabled(_ context.Context, name string, enabled bool) error {
	user := s.users[name]
	user.Disabled = !enabled
	s.users[name] = user
	s.changes++
	return nil
}

func (s *fakeStore) AddPolicy(_ context.Context, name, document string) error {
	s.policies[name] = document
	s.changes++
	return nil
}

func (s *fakeStore) Region(context.Context) (string, error) { return "", nil }

func (s *fakeStore) ReadSettings(_ context.Context, bucket string, stated v2.BucketSettings) (live v2.BucketSettings, _ error) {
	s.reads++
	if stated.Versioning != "" {
		live.Versioning = s.settings[bucket].Versioning
	}
	if stated.Lifecycle != nil {
		live.Lifecycle = s.settings[bucket].Lifecycle
	}
	if stated.Encryption != nil {
		live.Encryption = &v2.BucketEncryption{Type: v2.EncryptionNone}
	}
	return live, nil
}

// WriteSettings has no key, as a MinIO without one.
func (s *fakeStore) WriteSettings(_ context.Context, bucket string, stated v2.BucketSettings) error {
	if stated.Encryption != nil {
		return s3.ErrorResponse{StatusCode: http.StatusNotImplemented, Message: "KMS not configured"}
	}
	live := s.settings[bucket]
	if live.Versioning = cmp.Or(stated.Versioning, live.Versioning); stated.Lifecycle != nil {
		live.Lifecycle = stated.Lifecycle
	}
	s.settings[bucket] = live
	s.changes++
	return nil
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
	w.putSecretData(secret, map[string][]byte{v2.UserNameKey: []byte(name), v2.UserPasswordKey: []byte(password)})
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
	want(w, "a deleted user", store.users["alice"], minio.User{Exists: true})

	store.users["alice"] = minio.User{Exists: true, Disabled: true}
	w.putUser("one", "alice", "hunter2-third")
	w.reconcile()
	want(w, "a disabled user", store.users["alice"], minio.User{Exists: true, Disabled: true})

	w.listUsers()
	w.reconcile()
	want(w, "condition", meta.FindStatusCondition(w.tenant().Status.Conditions, v2.ConditionUsersReady), nil)
	want(w, "restarts", len(w.commits), 0)
}

// grant lists only the Secret "one", with these policies.
func (w *world) grant(policies ...string) {
	w.edit(func(t *v2.Tenant) { t.Spec.Users = []v2.User{{Name: "one", Policies: policies}} })
}

func TestAUserGetsOnlyWhatItsEntryNames(t *testing.T) {
	w, store := storeWorld(t)
	has := func(what string, policies []string, events ...string) {
		t.Helper()
		w.tick(20)
		want(w, "policies of "+what, store.users["alice"].Policies, policies)
		want(w, "events of "+what, slices.DeleteFunc(append([]string{}, w.events...), func(reason string) bool { return !strings.Contains(reason, "Grant") }), append([]string{}, events...))
		w.events = nil
	}
	w.putUser("one", "alice", "hunter2-first")
	w.grant()
	w.until(v2.ConditionUsersReady, `Secret "one" has no rights`, "policies: [readwrite]")
	has("a new user", nil)

	store.users["alice"] = minio.User{Exists: true, Policies: []string{"consoleAdmin"}}
	has("a user that an earlier release made", []string{"consoleAdmin"})
	want(w, "the remark", meta.FindStatusCondition(w.tenant().Status.Conditions, v2.ConditionUsersReady).Message, "")
	store.users["alice"] = minio.User{Exists: true}
	has("a user whose policy was detached", nil)

	store.users["alice"] = minio.User{Exists: true, Policies: []string{"consoleAdmin"}}
	w.grant("readwrite", "no-secrets", "readwrite")
	has("an entry with policies", []string{"no-secrets", "readwrite"}, "PoliciesGranted")

	w.grant("consoleAdmin", "absent")
	w.until(v2.ConditionStalled, provision.Refused, "MinIO has no policy absent")
	has("an entry with a policy that is missing", []string{"no-secrets", "readwrite"})

	store.lost = errors.New("connection reset")
	w.grant("readonly")
	has("a grant without an answer", []string{"readonly"}, "GrantUnconfirmed")

	w.grant()
	has("an entry that names none any more", []string{"readonly"})

	w.edit(func(t *v2.Tenant) {
		t.Spec.Users = append(t.Spec.Users, v2.User{Name: "one", Policies: []string{"consoleAdmin"}})
	})
	w.until(v2.ConditionStalled, "gives the same user other policies")
	has("two entries that disagree", []string{"readonly"})
}

func TestNoUserIsChangedBeforeMinIOHasLoadedThem(t *testing.T) {
	for name, start := range map[string]func(*fakeStore){
		"it is loading":  func(s *fakeStore) { s.loading = true },
		"it never loads": func(s *fakeStore) { s.loading, s.stuck = true, true },
	} {
		t.Run(name, func(t *testing.T) {
			w, store := storeWorld(t)
			disabled := minio.User{Exists: true, Disabled: true, InGroup: true}
			store.users["alice"] = disabled
			start(store)
			w.putUser("one", "alice", "hunter2-first")
			w.grant("readwrite")
			if store.stuck {
				w.until(v2.ConditionReconciling, "does not confirm that it has loaded")
			} else {
				w.until(v2.ConditionUsersReady)
			}
			want(w, "the user", store.users["alice"], disabled)
			want(w, "changes", store.changes, 0)
		})
	}
}

func TestLDAPUsersGetOnlyThePolicy(t *testing.T) {
	w, store := storeWorld(t)
	w.setConfig("MINIO_IDENTITY_LDAP_SERVER_ADDR=ldap:636")
	w.annotate(v2.AcceptLossAnnotation, w.refused("LDAP"))
	w.putUser("one", "uid=alice,dc=example", "")
	w.grant("readonly")
	w.until(v2.ConditionReady)
	want(w, "attached through LDAP", store.ldap, true)
	want(w, "policies", store.users["uid=alice,dc=example"].Policies, []string{"readonly"})
	want(w, "passwords", len(store.passwords), 0)
}

func TestABadEntryBlocksNothingElse(t *testing.T) {
	w, store := storeWorld(t)
	store.locks["plain"] = false
	w.putUser("short", "hunter2", "hunter2")
	w.putUser("root", "root", "hunter2-root")
	w.putUser("good", "alice", "hunter2-first")
	w.putUser("twin", "alice", "hunter2-other")
	w.putUser("parent", minio.ParentPrefix+"x", "hunter2-other")
	w.listUsers("gone", "a/b", "short", "root", "good", "twin", "parent")
	w.edit(func(t *v2.Tenant) {
		t.Spec.Buckets = []v2.Bucket{{Name: "Bad_Name"}, {}, {Name: "plain", ObjectLock: true}, {Name: "locked", ObjectLock: true}}
	})
	w.until(v2.ConditionStalled, provision.Refused, `"gone": it does not exist`, `"a/b": it does not exist`, `"short": CONSOLE_SECRET_KEY needs`,
		"is the root user", `"twin": Secret "good" gives`, "only the users of workload identity", `"Bad_Name"`, "cannot be empty", `"plain": it exists without object lock`)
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
