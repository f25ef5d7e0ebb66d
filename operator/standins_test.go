package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/protocol"
)

// checkInvariants runs after every write of the operator's.
func (w *world) checkInvariants() {
	rec := w.record()
	for _, id := range rec.Named() {
		if !w.secretLost && w.generation(&protocol.Ref{ID: id}) == nil {
			w.t.Errorf("the record names %s, which the Secret lacks", id)
		}
	}
	for _, pool := range w.minio.running.Pools {
		if w.minio.isEmpty(pool.Name) {
			continue
		}
		drained := w.minio.completed[pool.Name] > 0 || slices.Contains(w.minio.left, pool.Name)
		if rec.Pending() != nil && !slices.Contains(poolNames(rec.Pending().Pools), pool.Name) && !drained {
			w.t.Errorf("pool %s is not drained, yet a list without it is proposed", pool.Name)
		}
		if !w.exists(pool.StatefulSet, &appsv1.StatefulSet{}) && !w.restoring && !w.disks.isOrphaned(pool.StatefulSet) {
			w.t.Errorf("pool %s holds data, yet has no StatefulSet", pool.Name)
		}
	}
}

func poolNames(list protocol.Pools) (names []string) {
	for _, pool := range list {
		names = append(names, pool.Name)
	}
	return names
}

// runKubernetes gives each StatefulSet its PVCs and pods. The pods have no address and are never outdated.
func (w *world) runKubernetes() {
	ctx := w.t.Context()
	var sets appsv1.StatefulSetList
	var pods corev1.PodList
	w.must(errors.Join(w.api.List(ctx, &sets), w.api.List(ctx, &pods)))
	var wanted []string
	for _, set := range sets.Items {
		for i := range *set.Spec.Replicas {
			name := fmt.Sprint(set.Name, "-", i)
			if wanted = append(wanted, name); slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool { return p.Name == name }) {
				continue
			}
			for _, claim := range set.Spec.VolumeClaimTemplates {
				claim.Spec.VolumeName = "volume"
				w.must(client.IgnoreAlreadyExists(w.api.Create(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: named(claim.Name + "-" + name), Spec: claim.Spec})))
			}
			pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
			if pod.Namespace, pod.Name = namespace, name; !slices.Contains(w.stuck, name) {
				pod.Spec.NodeName = "node"
				pod.Annotations = maps.Clone(pod.Annotations)
				pod.Annotations[names.AgentStatusAnnotation] = fmt.Sprintf(`{"version":1,"release":%q}`, releaseIn(pod.Spec.Containers[0].Image))
				pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now)}}
				pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: names.MinIOContainer, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
			}
			w.must(w.api.Create(ctx, pod))
		}
	}
	for _, pod := range pods.Items {
		if !slices.Contains(wanted, pod.Name) {
			w.must(w.api.Delete(ctx, &pod))
		}
	}
}

// fatalSetting makes the stand-in for MinIO exit, unless it is a well-formed key and the only source of keys.
const fatalSetting = "MINIO_KMS_SECRET_KEY"

// runAgents takes the barrier one step further.
func (w *world) runAgents() {
	rec := w.record()
	if rec.Committed == nil {
		w.inspectDrives()
	}
	proven := w.runProofs(rec)
	next, pending := rec.Next(), w.generation(rec.Pending())
	switch {
	case rec.Round != nil:
		next.Round, next.Committed, next.Former = nil, &rec.Round.Target, nil
		w.minio.restart(w.staged)
		w.commits = append(w.commits, w.staged)
	case rec.Committed != nil && !rec.Verified.Is(rec.Committed) && !rec.HasFailed(rec.Committed) && !rec.Stopped:
		if key := w.minio.running.Getenv(fatalSetting); key != "" && (!strings.HasSuffix(key, "=") || w.minio.running.Getenv("MINIO_KMS_SERVER") != "") {
			next.Failed = &protocol.Failure{ID: rec.Committed.ID, Number: rec.Committed.Number, Pod: "t-a-0", Error: "invalid secret key format"}
			break
		}
		w.annotatePods(rec.Committed.Pools.Members(), names.RunningGeneration, rec.Committed.Number)
		next.Verified = rec.Committed
	case pending != nil && proven && w.annotatePods(w.voters(rec), names.AppliedGeneration, pending.Number) && !rec.Suspended():
		next.Round, w.staged = &protocol.Round{Number: rec.Revision, Target: pending.Ref()}, *pending
	default:
		return
	}
	w.writeRecord(next)
}

// voters leaves out the pods of a lost record that are gone and not wanted, as the agents do.
func (w *world) voters(rec protocol.Record) []string {
	return slices.DeleteFunc(rec.Members(), func(pod string) bool {
		return rec.Committed == nil && !rec.Pending().Pools.Has(pod) && !w.exists(pod, &corev1.Pod{})
	})
}

func (w *world) writeRecord(next protocol.Record) {
	patch, err := record.Patch(next)
	w.must(err)
	cm := &corev1.ConfigMap{ObjectMeta: named(names.Record(tenantName))}
	w.must(w.api.Patch(w.t.Context(), cm, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(names.FieldManager)))
}

func (w *world) annotatePods(pods []string, annotation string, number uint64) (all bool) {
	all = true
	for _, name := range pods {
		var pod corev1.Pod
		if !w.exists(name, &pod) || pod.Spec.NodeName == "" || slices.Contains(w.frozen, name) {
			all = false
		} else if pod.Annotations[annotation] != fmt.Sprint(number) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotation, fmt.Sprint(number))
			w.must(w.api.Update(w.t.Context(), &pod))
		}
	}
	return all
}

// fakeMinIO keeps drains by the pool's argument, as MinIO does.
type fakeMinIO struct {
	world   *world
	running protocol.Generation
	// formatted outlasts a MinIO that has stopped, as the drives do.
	formatted protocol.Pools
	drains    map[string]minio.PoolState
	// completed counts each pool's finished drains, of which the first leftovers leave an object behind.
	completed map[string]int
	leftovers int
	// left names the pools that MinIO has run without. One comes back if the record is lost before the agents have
	// told of that start, and is then proposed to leave again. Only its pods' proof keeps what it has got meanwhile.
	left []string
	fakeDraining
	// outcome is how a running drain ends; by default it completes.
	outcome minio.DrainState
	// unaware names a pod that has missed every drain; silent one that does not answer.
	unaware, silent string
	refusal         error
	used, stored    uint64
	// storedParity is from mc admin config, or 0.
	storedParity int
}

func (m *fakeMinIO) isEmpty(pool string) bool { return m.completed[pool] > m.leftovers }

func (m *fakeMinIO) restart(g protocol.Generation) {
	kept := map[string]minio.PoolState{}
	for i, argument := range config.PoolArguments(g.Content) {
		if kept[argument] = m.drains[argument]; kept[argument].Drain == minio.NotDrained {
			delete(m.completed, g.Pools[i].Name)
		}
	}
	for _, pool := range m.running.Pools {
		if slices.Contains(poolNames(g.Pools), pool.Name) {
			continue
		}
		if !m.isEmpty(pool.Name) {
			m.world.t.Fatalf("the objects of pool %s are lost", pool.Name)
		}
		m.left = append(m.left, pool.Name)
	}
	m.running, m.formatted, m.drains = g, g.Pools, kept
	m.dropWatches()
}

// set is what mc does to the pool at that place in the list.
func (m *fakeMinIO) set(index int, drain minio.DrainState) {
	m.drains[config.PoolArguments(m.running.Content)[index]] = minio.PoolState{Drain: drain, Started: m.world.now}
}

func (m *fakeMinIO) state(index int) minio.DrainState {
	return m.drains[config.PoolArguments(m.running.Content)[index]].Drain
}

type fakeServer struct {
	*fakeMinIO
	*fakeStore
	pod string
}

func (s fakeServer) Instances(context.Context) ([]minio.Instance, error) {
	return nil, errors.ErrUnsupported
}

func (m *fakeMinIO) dial(_, serverName string, gen protocol.Content) (servers.Admin, error) {
	pod, _, _ := strings.Cut(serverName, ".")
	if pod == m.silent || gen.Getenv("MINIO_ROOT_PASSWORD") != m.running.Getenv("MINIO_ROOT_PASSWORD") {
		return nil, errors.New("no answer")
	}
	return fakeServer{m, &m.world.store, pod}, m.world.store.down
}

func (s fakeServer) Pools(context.Context) (states []minio.PoolState, _ error) {
	for _, argument := range config.PoolArguments(s.running.Content) {
		state := s.drains[argument]
		if s.pod == s.unaware {
			state = minio.PoolState{}
		}
		state.Argument, state.Total, state.Free = argument, 100, 100-int64(s.used)
		states = append(states, state)
	}
	return states, nil
}

func (s fakeServer) StartDrain(ctx context.Context, argument string) error {
	if s.slowStart != nil {
		select {
		case <-s.slowStart:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return s.world.write(func() error {
		for _, state := range s.drains {
			if state.Drain == minio.DrainRunning {
				return errors.New("decommission is already in progress")
			}
		}
		if s.refusal == nil {
			s.noteStart(argument)
			s.drains[argument] = minio.PoolState{Drain: minio.DrainRunning, Started: s.world.now}
		}
		return s.refusal
	})
}

func (s fakeServer) CancelDrain(_ context.Context, argument string) error {
	return s.world.write(func() error {
		if s.resuming {
			return errors.New("decommission is not in progress")
		}
		s.drains[argument] = minio.PoolState{Drain: minio.DrainCancelled}
		return nil
	})
}

func (s fakeServer) StoredBytes(context.Context) (uint64, error) { return s.stored, nil }

func (w *world) drainOf(pool string) v2.DrainState {
	for _, s := range w.tenant().Status.Pools {
		if s.Name == pool && s.Drain != nil {
			return s.Drain.State
		}
	}
	return ""
}
