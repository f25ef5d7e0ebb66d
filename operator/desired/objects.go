package desired

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

func (w *State) addObjects(s snapshot.Snapshot, image string, o Options) {
	w.Objects = &render.Objects{AgentPods: w.agentPods(s), TLS: s.ServesTLS()}
	for _, pool := range w.Plan.With(pools.Member, pools.Leaving, pools.Joining) {
		fits := slices.ContainsFunc(w.Layout.Joining, func(joining protocol.Pool) bool { return joining.Name == pool.Name })
		if pool.Spec == nil || pool.Refused || (pool.Role == pools.Joining && !fits) {
			continue
		}
		live := s.Sets[s.Tenant.StatefulSetName(pool.Name)]
		if err := render.ValidateSidecarClaims(s.Tenant, live); err != nil {
			w.Faults = append(w.Faults, status.Stall(status.InvalidSpec, err.Error()))
			continue
		}
		set := render.StatefulSet(s.Tenant, *pool.Spec, image, o.Options, live)
		if pool.Role == pools.Joining {
			set.Spec.Replicas = new(podsToCreate(s, set, live))
		}
		for _, carried := range w.Images.Carried {
			render.AddExporter(&set.Spec.Template.Spec, carried)
		}
		w.Objects.Sets = append(w.Objects.Sets, set)
	}
}

// podsToCreate carries out podManagementPolicy for a new pool: under OrderedReady, each
// pod is made once the one before runs. The StatefulSet's own policy would wait for
// readiness, which no server has without its peers.
func podsToCreate(s snapshot.Snapshot, set, live *appsv1.StatefulSet) int32 {
	if s.Tenant.Spec.PodManagementPolicy != string(appsv1.OrderedReadyPodManagement) {
		return *set.Spec.Replicas
	}
	pool, replicas := protocol.Pool{StatefulSet: set.Name}, int32(1)
	if live != nil {
		replicas = ptr.Deref(live.Spec.Replicas, 1)
	}
	for i := range *set.Spec.Replicas {
		// No pod that exists is taken away again.
		if s.Pods[pool.Pod(int(i))] != nil || (i > 0 && s.Pods.Down(pool.Pod(int(i)-1)) == "") {
			replicas = max(replicas, i+1)
		}
	}
	return min(replicas, *set.Spec.Replicas)
}

// agentPods lists every pod whose agent may need the API: those of the plan,
// of the record, and of StatefulSets that are still to be deleted.
func (w *State) agentPods(s snapshot.Snapshot) []string {
	pods := slices.Concat(w.Plan.List(pools.Member, pools.Leaving).Members(), w.Layout.Joining.Members(), s.Record.Members())
	for _, set := range s.Sets {
		pods = append(pods, protocol.Pools{{StatefulSet: set.Name, Servers: int(ptr.Deref(set.Spec.Replicas, 1))}}.Members()...)
	}
	slices.Sort(pods)
	return slices.Compact(pods)
}
