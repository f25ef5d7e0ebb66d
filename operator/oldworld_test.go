package operator

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/adopt"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

// oldWorld is a tenant as minio/operator v6 left it. Its tick fails the test if
// adoption takes from old pods what they need, or runs anything else beside them.
type oldWorld struct {
	*world
	list protocol.Pools
	// env is what the old servers show, and hidden the real values of what that redacts.
	env, hidden       map[string]string
	password, version string
	// odd names a variable that only one server has.
	odd         string
	unseen      int
	drain       minio.DrainState
	oldOperator bool
	// silent keeps the agents from reaching each other.
	silent bool
	// deleted lists the old pods that have gone.
	deleted []string
}

func newOldWorld(t *testing.T, specs ...v2.Pool) *oldWorld {
	const image = "minio:RELEASE.2025-01-20T14-49-07Z"
	o := &oldWorld{world: newWorld(t, specs...), password: "hunter2hunter2", version: "2025-01-20T14:49:07Z", hidden: map[string]string{}}
	o.edit(func(t *v2.Tenant) { t.Spec.Image = image })
	tenant := o.tenant()
	tenant.Status = v2.TenantStatus{CurrentState: v2.StateInitialized, SyncVersion: v2.SyncVersion, Revision: 3}
	o.must(o.api.Status().Update(t.Context(), tenant))

	create := func(object client.Object) {
		o.must(o.api.Create(t.Context(), object, client.FieldOwner("minio-operator")))
	}
	for _, svc := range render.Services(tenant, false, nil) {
		svc.Labels = nil
		create(svc)
	}
	create(&rbacv1.Role{ObjectMeta: render.Meta(tenant, "t-role"), Rules: []rbacv1.PolicyRule{{Resources: []string{"secrets"}, Verbs: []string{"get"}}}})
	for _, spec := range specs {
		set := render.StatefulSet(tenant, spec, image, render.Options{}, nil)
		server := set.Spec.Template.Spec.Containers[0]
		set.Spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		set.Spec.Template.Annotations = map[string]string{"policy": "from-the-tenant", "min.io/revision": "3"}
		set.Spec.Template.Spec = corev1.PodSpec{
			SecurityContext: set.Spec.Template.Spec.SecurityContext, ServiceAccountName: "t-sa",
			InitContainers: []corev1.Container{{Name: "validate-arguments"}},
			Containers:     []corev1.Container{{Name: server.Name, Image: image, VolumeMounts: server.VolumeMounts}, {Name: "sidecar"}},
		}
		create(set)
		size := int(spec.Servers * spec.VolumesPerServer)
		o.list = append(o.list, protocol.Pool{Name: spec.Name, StatefulSet: set.Name, Servers: int(spec.Servers), Drives: int(spec.VolumesPerServer), SetSize: size, Parity: size / 2})
	}
	o.runKubernetes()

	content, err := config.Build(tenant, config.Inputs{ClusterDomain: "cluster.local", Pools: o.list})
	o.must(err)
	o.env = map[string]string{
		"MINIO_CONFIG_ENV_FILE": "/tmp/minio/config.env", "MINIO_PORT": "tcp://10.0.0.1:80", "MINIO_SERVICE_HOST": "10.0.0.1",
		"MINIO_ROOT_USER": minio.Redacted, "MINIO_ROOT_PASSWORD": minio.Redacted, "MINIO_ROOT_PASSWORD_FILE": minio.Redacted,
	}
	for _, v := range content.Env {
		o.env[v.Name] = v.Value
	}
	o.env["MINIO_UPDATE_MINISIGN_PUBKEY"] = minio.Redacted
	return o
}

func (o *oldWorld) adopt() {
	o.t.Helper()
	o.annotate(v2.AdoptAnnotation, adopt.Consent)
	o.until(v2.ConditionReady)
}

func (o *oldWorld) until(kind string, texts ...string) {
	o.t.Helper()
	for range 60 {
		o.tick()
		c := meta.FindStatusCondition(o.tenant().Status.Conditions, kind)
		if c != nil && c.Status == metav1.ConditionTrue && !slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(c.Reason+": "+c.Message, s) }) {
			return
		}
	}
	o.t.Fatalf("the tenant is not %s %q: %+v", kind, texts, o.tenant().Status.Conditions)
}

func (o *oldWorld) pods() (old, fresh []corev1.Pod) {
	var list corev1.PodList
	o.must(o.api.List(o.t.Context(), &list))
	for _, pod := range list.Items {
		if snapshot.Agentless(pod.Spec) {
			old = append(old, pod)
		} else {
			fresh = append(fresh, pod)
		}
	}
	return old, fresh
}

func (o *oldWorld) tick() {
	o.runKubernetes()
	old, fresh := o.pods()
	for _, pod := range old {
		if len(pod.Spec.EphemeralContainers) > len(pod.Status.EphemeralContainerStatuses) {
			pod.Status.EphemeralContainerStatuses = nil
			for _, c := range pod.Spec.EphemeralContainers {
				state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
				pod.Status.EphemeralContainerStatuses = append(pod.Status.EphemeralContainerStatuses, corev1.ContainerStatus{Name: c.Name, State: state})
			}
			o.must(o.api.Status().Update(o.t.Context(), &pod))
		}
	}
	o.runNewPods(fresh, len(old) > 0)
	o.runCatchUps()
	if o.silent {
		o.reportSilence()
	} else if len(old) == 0 {
		o.runAgents()
	}
	o.now = o.now.Add(4 * time.Second)
	o.reconciler.reader = leaseReader{o.api, o}
	o.reconciler.servers.Dial = func(_, _ string, gen protocol.Content) (servers.Admin, error) {
		return oldServer{fakeServer{fakeMinIO: &o.minio, fakeStore: &o.store}, o, gen}, nil
	}
	o.reconcile()
	o.checkDeletions(old)
}

func (o *oldWorld) reportSilence() {
	_, fresh := o.pods()
	for _, pod := range fresh {
		pod.Annotations[names.AgentStatusAnnotation] = `{"version":1,"unreachable":["t-a-0"]}`
		o.must(o.api.Update(o.t.Context(), &pod))
	}
}

// runNewPods starts the committed generation in each new pod, where it joins old servers only if it matches them.
func (o *oldWorld) runNewPods(fresh []corev1.Pod, besideOld bool) {
	rec := o.record()
	if pending := rec.Pending(); pending != nil {
		for _, pod := range fresh {
			o.annotatePods([]string{pod.Name}, names.AppliedGeneration, pending.Number)
		}
	}
	gen := o.generation(rec.Committed)
	if gen == nil || !rec.Verified.Is(rec.Committed) {
		return
	}
	for name, value := range o.hidden {
		if gen.Getenv(name) != value {
			return
		}
	}
	for name, value := range o.env {
		if besideOld && value != minio.Redacted && name != "MINIO_CONFIG_ENV_FILE" && gen.Getenv(name) != value {
			o.t.Fatalf("generation %d is committed beside old servers, which have another %s", gen.Number, name)
		}
	}
	if o.minio.running.ID == "" {
		o.minio.restart(*gen)
	}
	for _, pod := range fresh {
		o.annotatePods([]string{pod.Name}, names.RunningGeneration, gen.Number)
	}
}

func (o *oldWorld) checkDeletions(before []corev1.Pod) {
	old, fresh := o.pods()
	rolls := o.list.KeepWriteQuorum(o.list.Members()[:1])
	for _, pod := range before {
		if slices.ContainsFunc(old, func(p corev1.Pod) bool { return p.Name == pod.Name }) {
			continue
		}
		switch {
		case !rolls:
		case pod.Labels[adopt.ServingLabel] == "true":
			o.t.Errorf("pod %s was deleted while in the Service", pod.Name)
		case len(pod.Spec.EphemeralContainers) < 2:
			o.t.Errorf("pod %s was deleted with nothing to keep its address", pod.Name)
		case len(o.healing.missed) > 0:
			o.t.Errorf("pod %s was deleted before %v had caught up", pod.Name, o.healing.missed)
		}
		if rolls {
			o.healing.missed[pod.Name] = true
		}
		o.deleted = append(o.deleted, pod.Name)
	}
	serving := len(old)
	for _, pod := range fresh {
		if pod.Annotations[names.RunningGeneration] != "" {
			serving++
		}
	}
	if rolls && serving < len(o.list.Members())-1 {
		o.t.Fatalf("only %d servers run", serving)
	}
	var role rbacv1.Role
	if o.exists("t-role", &role); len(old) > 0 && !readsSecrets(role) {
		o.t.Fatal("old pods have lost their Role")
	}
}

// leaseReader shows minio/operator's Lease, which has run out unless that still runs.
type leaseReader struct {
	client.Reader
	o *oldWorld
}

func (r leaseReader) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	leases, isLeases := list.(*coordinationv1.LeaseList)
	if !isLeases {
		return r.Reader.List(ctx, list, opts...)
	}
	renewed := metav1.NewMicroTime(r.o.now.Add(-61 * time.Second))
	if r.o.oldOperator {
		renewed.Time = r.o.now
	}
	leases.Items = []coordinationv1.Lease{{Spec: coordinationv1.LeaseSpec{HolderIdentity: new("pod"), LeaseDurationSeconds: new(int32(60)), RenewTime: &renewed}}}
	return nil
}

type oldServer struct {
	fakeServer
	o   *oldWorld
	gen protocol.Content
}

func (s oldServer) Instances(context.Context) (all []minio.Instance, _ error) {
	if _, password := s.gen.RootCredentials(); password != s.o.password {
		return nil, minio.ErrCredentials
	}
	for _, pod := range s.o.list.Members() {
		all = append(all, minio.Instance{Endpoint: pod, Online: true, Version: s.o.version, Env: maps.Clone(s.o.env)})
	}
	if s.o.odd != "" {
		all[1].Env[s.o.odd] = "off"
	}
	return all, nil
}

func (s oldServer) SeenDrives(context.Context) (view minio.View, _ error) {
	for _, pool := range s.o.list {
		view.Total += pool.SetSize
	}
	view.Seen, view.Writable = view.Total-s.o.unseen, true
	return view, nil
}

func (s oldServer) Storage(ctx context.Context) (minio.Storage, error) {
	if s.running.ID == "" {
		return minio.Storage{}, nil
	}
	return s.fakeServer.Storage(ctx)
}

func (s oldServer) Pools(ctx context.Context) ([]minio.PoolState, error) {
	if s.o.drain != minio.NotDrained {
		return []minio.PoolState{{Argument: s.o.list[0].Name, Drain: s.o.drain}}, nil
	}
	return s.fakeServer.Pools(ctx)
}
