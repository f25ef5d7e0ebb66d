package snapshot

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// Pods holds a tenant's pods by name.
type Pods map[string]*corev1.Pod

// Applied returns the number of the generation that the pod has staged, or 0.
func (p Pods) Applied(name string) uint64 { return p.number(name, names.AppliedGeneration) }

// Running returns the number of the generation that the pod's MinIO is verified to run, or 0.
func (p Pods) Running(name string) uint64 { return p.number(name, names.RunningGeneration) }

func (p Pods) number(name, annotation string) uint64 {
	if p[name] == nil {
		return 0
	}
	// 53 bits keep a stray annotation from exhausting the numbers.
	n, err := strconv.ParseUint(p[name].Annotations[annotation], 10, 53)
	if err != nil {
		return 0
	}
	return n
}

// Ready reports whether the pod is in its Services.
func (p Pods) Ready(name string) bool {
	pod := p[name]
	return pod != nil && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Down says why a pod's containers do not run, or returns "" if they do.
func (p Pods) Down(name string) string {
	pod := p[name]
	switch {
	case pod == nil:
		return "does not exist"
	case pod.DeletionTimestamp != nil:
		return "is terminating"
	case pod.Spec.NodeName == "":
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Message != "" {
				return fmt.Sprintf("is not scheduled: %.200s", c.Message)
			}
		}
		return "is not scheduled"
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.Name == names.MinIOContainer && c.State.Running != nil {
			return ""
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil && w.Reason != "PodInitializing" && w.Reason != "ContainerCreating" {
			return "has container " + c.Name + " in " + w.Reason
		}
	}
	return "is starting"
}

// DownAmong describes each of the named pods whose containers do not run.
func (p Pods) DownAmong(members []string) []string {
	var down []string
	for _, name := range members {
		if why := p.Down(name); why != "" {
			down = append(down, name+" "+why)
		}
	}
	return down
}

// Agent returns what the pod's agent says of itself.
func (p Pods) Agent(name string) names.AgentStatus {
	var said names.AgentStatus
	if p[name] == nil || json.Unmarshal([]byte(p[name].Annotations[names.AgentStatusAnnotation]), &said) != nil {
		return names.AgentStatus{}
	}
	return said
}

// Claim names the PVC that the pod's MinIO has at a mount point, or else that mount point.
func (p Pods) Claim(name, mountPath string) string {
	if p[name] == nil {
		return mountPath
	}
	spec := p[name].Spec
	for _, c := range spec.Containers {
		i := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == mountPath })
		if c.Name != names.MinIOContainer || i < 0 {
			continue
		}
		for _, volume := range spec.Volumes {
			if volume.Name == c.VolumeMounts[i].Name && volume.PersistentVolumeClaim != nil {
				return volume.PersistentVolumeClaim.ClaimName
			}
		}
	}
	return mountPath
}

// CannotProveEmpty lists the pool's pods that are not known to search their
// drives before they vote for its removal, as those of earlier releases do not.
func (p Pods) CannotProveEmpty(pool protocol.Pool) []string {
	return slices.DeleteFunc(protocol.Pools{pool}.Members(), func(name string) bool { return p.Agent(name).ProvesEmpty })
}

// Remains describes the objects that the pool's pods found when the given generation was to drop it.
func (p Pods) Remains(pool protocol.Pool, generation protocol.ID) []string {
	var found []string
	for _, name := range (protocol.Pools{pool}).Members() {
		remains := p.Agent(name).Remains
		if remains != nil && remains.Generation == string(generation) {
			found = append(found, fmt.Sprintf("PVC %s holds an object of bucket %.63s", p.Claim(name, remains.Drive), remains.Bucket))
		}
	}
	return found
}
