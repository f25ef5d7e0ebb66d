package rollout

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

const restartedAt = volumes.RestartedAt

// Observe turns the tenant's objects into a State. Pools go in the order of
// their names, and each from its last pod to its first, as StatefulSets do.
func Observe(t *v2.Tenant, rec protocol.Record, sets []appsv1.StatefulSet, pods map[string]*corev1.Pod) State {
	s := State{Record: rec, Paused: t.Paused()}
	for _, set := range slices.SortedFunc(slices.Values(sets), func(a, b appsv1.StatefulSet) int { return cmp.Compare(a.Name, b.Name) }) {
		for ordinal := int(ptr.Deref(set.Spec.Replicas, 1)) - 1; ordinal >= 0; ordinal-- {
			name := set.Name + "-" + strconv.Itoa(ordinal)
			if live := pods[name]; live != nil {
				s.Pods = append(s.Pods, observePod(&set, live, rec.Committed))
			} else {
				s.Pods = append(s.Pods, Pod{Name: name})
			}
		}
	}
	return s
}

func observePod(set *appsv1.StatefulSet, live *corev1.Pod, committed *protocol.Ref) Pod {
	var report names.AgentStatus
	_ = json.Unmarshal([]byte(live.Annotations[names.AgentStatusAnnotation]), &report) // absent while all is well
	running := live.Annotations[names.RunningGeneration]
	p := Pod{
		Name:        live.Name,
		UID:         string(live.UID),
		Terminating: live.DeletionTimestamp != nil,
		Unobserved:  set.Status.ObservedGeneration != set.Generation,
		Ready:       !readySince(live).IsZero(),
		Unscheduled: live.Spec.NodeName == "",
		CannotApply: report.Problem != "",
	}
	p.Serving = p.Ready && !p.Terminating && committed != nil && running == strconv.FormatUint(committed.Number, 10)
	if !p.Ready {
		p.Fault = fault(live)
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
		(wanted[restartedAt] != "" && live.Annotations[restartedAt] != wanted[restartedAt]))
	return p
}

// fault says why the minio container does not run, or is "" if it does.
func fault(pod *corev1.Pod) string {
	if pod.Spec.NodeName == "" {
		return "is not scheduled"
	}
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == names.MinIOContainer && c.State.Running != nil {
			return ""
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil && waiting.Reason != "PodInitializing" {
			return "waits for container " + c.Name + " (" + waiting.Reason + ")"
		}
	}
	return "has not started its minio container"
}

// readySince is zero for a pod that is not ready.
func readySince(pod *corev1.Pod) time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}
