package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// ObservePods lists the pods that the StatefulSets call for. Pools go in the order
// of their names, and each from its last pod to its first, as StatefulSets do.
func ObservePods(rec protocol.Record, sets map[string]*appsv1.StatefulSet, pods snapshot.Pods, now time.Time) (list []safety.Pod) {
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		set := sets[name]
		for ordinal := int(ptr.Deref(set.Spec.Replicas, 1)) - 1; ordinal >= 0; ordinal-- {
			pod := safety.Pod{Name: set.Name + "-" + strconv.Itoa(ordinal)}
			if pods[pod.Name] != nil {
				pod = observePod(set, pods, pod.Name, rec.Committed)
			}
			if pod.Ready {
				pod.ReadyFor = now.Sub(pods.ReadinessChanged(pod.Name))
			} else if pods[pod.Name] != nil {
				pod.UnreadyFor = now.Sub(pods.ReadinessChanged(pod.Name))
			}
			list = append(list, pod)
		}
	}
	return list
}

func observePod(set *appsv1.StatefulSet, pods snapshot.Pods, name string, committed *protocol.Ref) safety.Pod {
	live := pods[name]
	p := safety.Pod{
		Name:        name,
		UID:         string(live.UID),
		Terminating: live.DeletionTimestamp != nil,
		Unobserved:  set.Status.ObservedGeneration != set.Generation,
		Ready:       pods.Ready(name),
		Unscheduled: live.Spec.NodeName == "",
		CannotApply: pods.Agent(name).Problem != "",
	}
	p.Serving = p.Ready && committed != nil && pods.Running(name) == committed.Number
	if !p.Ready {
		p.Fault = cmp.Or(pods.Down(name), when(agentIsMute(live), "has no report from its agent"))
	}

	// A StatefulSet without our hash is not ours to roll.
	wanted := set.Spec.Template.Annotations
	if wanted[v2.TemplateHashAnnotation] == "" || set.DeletionTimestamp != nil {
		return p
	}
	// A pod of the newest revision would only come back the same, whatever a
	// webhook or a person has done to its annotations.
	p.Differs = !p.Unobserved && live.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
	p.Outdated = (p.Differs || p.Unobserved) && (live.Annotations[v2.TemplateHashAnnotation] != wanted[v2.TemplateHashAnnotation] ||
		(wanted[volumes.RestartedAt] != "" && live.Annotations[volumes.RestartedAt] != wanted[volumes.RestartedAt]))
	return p
}

// agentIsMute is true of an agent that keeps crashing too, whose container stays up and so shows no fault.
func agentIsMute(pod *corev1.Pod) bool {
	said := pod.Annotations[names.AppliedGeneration] + pod.Annotations[names.RunningGeneration] + pod.Annotations[names.AgentStatusAnnotation]
	return said == "" && snapshot.Container(pod.Spec.InitContainers, names.AgentContainer) != nil
}
