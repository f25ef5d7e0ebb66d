package operator

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/watch"
	"lockstep.local/lockstep/protocol"
)

const (
	namespace   = "ns"
	tenantName  = "t"
	credentials = "MINIO_ROOT_USER=root\nMINIO_ROOT_PASSWORD=hunter2hunter2\n"
)

// world is one tenant on a fake API server, with stand-ins for Kubernetes'
// controllers, the agents and MinIO, and a clock that moves with each tick.
type world struct {
	t          *testing.T
	api        client.WithWatch
	reconciler *Reconciler
	now        time.Time
	events     []string
	minio      fakeMinIO
	store      fakeStore
	healing    fakeHealing
	// disks is nil unless the test needs pods that roll and drives that heal.
	disks *fakeDisks
	// commits lists what the agents have switched to.
	commits []protocol.Generation
	// stuck names the pods that get no node, and frozen those whose agent does nothing.
	stuck, frozen []string
	// staged is the target of the open round.
	staged protocol.Generation
	// These excuse the operator from the invariants that the test itself has broken.
	secretLost, restoring bool

	mu     sync.Mutex
	uids   int
	writes int
	// dieAfter is the number of the write after which the operator dies, or 0.
	dieAfter int
	dead     bool
	// onDeath runs before the next operator starts.
	onDeath func()
}

func pool(name string, servers, drives int32) v2.Pool {
	p := v2.Pool{Name: name, Servers: servers, VolumesPerServer: drives}
	p.VolumeClaimTemplate.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	p.VolumeClaimTemplate.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	return p
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(s), appsv1.AddToScheme(s), rbacv1.AddToScheme(s), policyv1.AddToScheme(s),
		storagev1.AddToScheme(s), v2.AddToScheme(s)); err != nil {
		panic(err)
	}
	return s
})

func newWorld(t *testing.T, pools ...v2.Pool) *world {
	w := &world{t: t, now: time.Unix(1e9, 0)}
	w.minio.world, w.healing.missed = w, map[string]bool{}
	w.store = fakeStore{users: map[string]minio.User{}, passwords: map[string]string{}, locks: map[string]bool{}, settings: map[string]v2.BucketSettings{}, policies: map[string]string{}}
	w.api = fake.NewClientBuilder().WithScheme(scheme()).WithReturnManagedFields().WithStatusSubresource(&v2.Tenant{}).
		WithInterceptorFuncs(interceptor.Funcs{Create: w.createWithUID, Apply: w.applyWithUID}).Build()
	w.must(w.api.Create(t.Context(), &corev1.Secret{ObjectMeta: named("config"), Data: map[string][]byte{"config.env": []byte(credentials)}}))
	w.must(w.api.Create(t.Context(), &v2.Tenant{ObjectMeta: named(tenantName), Spec: v2.TenantSpec{
		Pools: pools, Image: "minio:1", RequestAutoCert: new(false), Configuration: &corev1.LocalObjectReference{Name: "config"},
	}}))
	w.startOperator()
	return w
}

// readyWorld is a tenant that has booted, and has been idle for a while.
func readyWorld(t *testing.T, pools ...v2.Pool) *world { return newWorld(t, pools...).booted() }

func (w *world) booted() *world {
	w.until(v2.ConditionReady)
	w.now = w.now.Add(time.Hour)
	w.commits, w.events, w.writes = nil, nil, 0
	return w
}

func (w *world) newUID() types.UID {
	w.uids++
	return types.UID(fmt.Sprint("uid-", w.uids))
}

func (w *world) createWithUID(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.CreateOption) error {
	object.SetUID(w.newUID())
	return c.Create(ctx, object, opts...)
}

func (w *world) applyWithUID(ctx context.Context, c client.WithWatch, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	object, _ := config.(client.Object)
	if err := c.Apply(ctx, config, opts...); err != nil || object.GetUID() != "" {
		return err
	}
	created := &unstructured.Unstructured{}
	created.SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	created.SetNamespace(namespace)
	created.SetName(object.GetName())
	err := c.Patch(ctx, created, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"uid":%q}}`, w.newUID())))
	object.SetUID(created.GetUID())
	object.SetResourceVersion(created.GetResourceVersion())
	return err
}

// write counts one write of the operator's, to the API server or to MinIO.
func (w *world) write(do func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dead {
		return errors.New("the operator is dead")
	}
	err := do()
	w.writes++
	w.dead = w.writes == w.dieAfter
	if w.checkInvariants(); w.disks != nil {
		w.disks.afterWrite()
	}
	return err
}

func (w *world) startOperator() {
	owner := client.FieldOwner(watch.ClientOptions().FieldOwner)
	counted := interceptor.NewClient(w.api, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.CreateOption) error {
			return w.write(func() error { return c.Create(ctx, o, append(opts, owner)...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.UpdateOption) error {
			return w.write(func() error { return c.Update(ctx, o, append(opts, owner)...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return w.write(func() error { return c.Patch(ctx, o, patch, append(opts, owner)...) })
		},
		Apply: func(ctx context.Context, c client.WithWatch, o runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			// The fake API server counts no generations, so a new template shows only through its controller.
			defer w.disks.observeAll()
			return w.write(func() error { return c.Apply(ctx, o, opts...) })
		},
		Delete: func(ctx context.Context, _ client.WithWatch, o client.Object, opts ...client.DeleteOption) error {
			return w.write(func() error { return w.deleteForOperator(ctx, o, opts) })
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, _ string, o client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
			return w.write(func() error { return c.Patch(ctx, o, patch) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, sub string, o client.Object, opts ...client.SubResourceUpdateOption) error {
			return w.write(func() error { return c.SubResource(sub).Update(ctx, o, opts...) })
		},
	})
	w.reconciler = newReconciler(counted, w.api, w, Options{Options: desired.Options{Options: render.Options{Image: "lockstep", ClusterDomain: "cluster.local"}}})
	w.reconciler.digestRounds = 1
	w.reconciler.now, w.reconciler.servers.Dial = func() time.Time { return w.now }, w.minio.dial
	w.dead = false
	w.minio.dropWatches()
	if w.disks != nil && w.disks.applier != nil {
		w.reconciler.applier = w.disks.applier
	}
}

// Eventf makes the world the operator's event recorder.
func (w *world) Eventf(_, _ runtime.Object, _, reason, _, note string, args ...any) {
	if w.events = append(w.events, reason); strings.Contains(fmt.Sprintf(note, args...), "hunter2") {
		w.t.Errorf("event %s holds a secret", reason)
	}
}

func (w *world) reconcile() {
	_, err := w.reconciler.Reconcile(logr.NewContext(w.t.Context(), logr.Discard()), reconcile.Request{NamespacedName: key(tenantName)})
	if !w.dead {
		w.must(err)
		return
	}
	if w.onDeath != nil {
		w.onDeath()
	}
	w.startOperator()
}

func (w *world) tick(n int) {
	for range n {
		if w.disks != nil {
			w.disks.run()
		} else {
			w.runKubernetes()
		}
		w.runAgents()
		w.runCatchUps()
		w.minio.run()
		w.now = w.now.Add(4 * time.Second)
		w.reconcile()
	}
}

// until ticks until the condition is true, with all the texts in its reason or message.
func (w *world) until(kind string, texts ...string) {
	w.t.Helper()
	w.reconcile()
	for range 200 {
		w.tick(1)
		c := meta.FindStatusCondition(w.tenant().Status.Conditions, kind)
		if c != nil && c.Status == metav1.ConditionTrue && !slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(c.Reason+": "+c.Message, s) }) {
			return
		}
	}
	w.t.Fatalf("the tenant is not %s %q: %+v", kind, texts, status.Headline(w.tenant().Status))
}

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) exists(name string, object client.Object) bool {
	err := w.api.Get(w.t.Context(), key(name), object)
	w.must(client.IgnoreNotFound(err))
	return err == nil
}

func (w *world) tenant() *v2.Tenant {
	tenant := &v2.Tenant{}
	w.exists(tenantName, tenant)
	return tenant
}

func (w *world) edit(change func(*v2.Tenant)) {
	tenant := w.tenant()
	change(tenant)
	w.must(w.api.Update(w.t.Context(), tenant))
}

func (w *world) annotate(name, value string) {
	w.edit(func(t *v2.Tenant) { metav1.SetMetaDataAnnotation(&t.ObjectMeta, name, value) })
}

func (w *world) setPools(pools ...v2.Pool) { w.edit(func(t *v2.Tenant) { t.Spec.Pools = pools }) }

func (w *world) setConfig(lines string) {
	var secret corev1.Secret
	w.exists("config", &secret)
	secret.Data["config.env"] = []byte(credentials + lines)
	w.must(w.api.Update(w.t.Context(), &secret))
}

// record returns the zero record if there is none.
func (w *world) record() protocol.Record {
	var cm corev1.ConfigMap
	w.exists(names.Record(tenantName), &cm)
	rec, err := record.Read(&cm, cm.Data)
	if !errors.Is(err, record.ErrMissing) && !errors.Is(err, protocol.ErrNewerVersion) {
		w.must(err)
	}
	return rec
}

func (w *world) generation(ref *protocol.Ref) *protocol.Generation {
	var secret corev1.Secret
	if ref == nil || !w.exists(names.GenerationSecret(tenantName), &secret) {
		return nil
	}
	if g, err := protocol.DecodeGeneration(secret.Data[names.GenerationKeyPrefix+string(ref.ID)]); err == nil {
		return &g
	}
	return nil
}

func (w *world) loseRecord() {
	w.must(client.IgnoreNotFound(w.api.Delete(w.t.Context(), &corev1.ConfigMap{ObjectMeta: named(names.Record(tenantName))})))
}

func (w *world) loseSecret() {
	w.secretLost = true
	w.must(client.IgnoreNotFound(w.api.Delete(w.t.Context(), &corev1.Secret{ObjectMeta: named(names.GenerationSecret(tenantName))})))
}

func want[T any](w *world, what string, got, wanted T) {
	w.t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		w.t.Fatalf("%s: got %+v, want %+v", what, got, wanted)
	}
}
