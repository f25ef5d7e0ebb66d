package images

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
)

// ownImage is the minio container's image as we wrote it, whatever a webhook made of it.
func ownImage(pod corev1.PodSpec) string {
	var config names.PodConfig
	for _, c := range pod.Containers {
		for _, v := range c.Env {
			if c.Name == names.MinIOContainer && v.Name == names.EnvLauncher && json.Unmarshal([]byte(v.Value), &config) == nil {
				return config.Image
			}
		}
	}
	return ""
}

// Supplies reports whether a pod of this spec gets the server of image by itself.
func Supplies(pod corev1.PodSpec, image string) bool {
	name := render.Exporter(pod, image, image, "").Name
	return ownImage(pod) == image || slices.ContainsFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == name })
}

// has reports whether the pod has the server of image, and has seen it run.
func has(pod *corev1.Pod, said names.AgentStatus, image string) bool {
	runs := func(e names.Export) bool { return e.Image == image && e.Problem == "" }
	return ownImage(pod.Spec) == image || slices.ContainsFunc(said.Exports, runs)
}

// failure says why the pod will not get the server of image from that container, or is "".
func failure(pod *corev1.Pod, said names.AgentStatus, image, container string) string {
	for _, c := range pod.Status.EphemeralContainerStatuses {
		waiting, ended := c.State.Waiting, c.State.Terminated
		switch {
		case c.Name != container:
		case waiting != nil && (waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff"):
			return "kubelet cannot pull it, and keeps trying; the pod's events say why"
		case waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
			return waiting.Reason + ": " + status.Clip(waiting.Message, 200)
		case ended != nil && ended.ExitCode != 0:
			return fmt.Sprintf("container %s ended with status %d; see its log", c.Name, ended.ExitCode)
		}
	}
	for _, export := range said.Exports {
		if export.Image == image {
			return export.Problem
		}
	}
	return ""
}

// digests lists the images from which the pod may have its server, by content.
func digests(pod *corev1.Pod) []string {
	var refs []string
	s := pod.Status
	for _, c := range slices.Concat(s.ContainerStatuses, s.InitContainerStatuses, s.EphemeralContainerStatuses) {
		ref := strings.TrimPrefix(c.ImageID, "docker-pullable://")
		if (c.Name == names.MinIOContainer || strings.HasPrefix(c.Name, render.ExporterPrefix)) && ref != "" {
			refs = append(refs, ref)
		}
	}
	return refs
}
