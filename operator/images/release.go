package images

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
)

// Releases returns what the pods have found by running the server of an image:
// days in order, and then names.UnknownRelease. A tag that has moved gives several.
func Releases(pods snapshot.Pods, image string) []string {
	var found []string
	for name, pod := range pods {
		said := pods.Agent(name)
		if ownImage(pod.Spec) == image {
			found = append(found, said.Release)
		}
		for _, export := range said.Exports {
			if export.Image == image && export.Problem == "" {
				found = append(found, export.Release)
			}
		}
		found = append(found, answer(pod, image))
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(release string) bool { return release == "" })
}

// askRelease is for pods whose agents do not report releases. Those stay until
// something else replaces them, so one of them gets a container that does.
func (p *Plan) askRelease(s State, image string) {
	if len(Releases(s.Pods, image)) > 0 {
		return
	}
	for _, name := range s.running() {
		pod := s.Pods[name]
		if slices.ContainsFunc(s.Pods.Agent(name).Exports, func(e names.Export) bool { return e.Image == image }) {
			p.add(pod, asker(pod.Spec, image, s.OwnImage))
			return
		}
	}
}

// asker returns a container of Lockstep's image that runs the exported server, and ends with its release as its message.
func asker(pod corev1.PodSpec, image, ownImage string) corev1.Container {
	c := render.Exporter(pod, image, image, "")
	c.Name, c.Image = "lockstep-release-"+strings.TrimPrefix(c.Name, render.ExporterPrefix), ownImage
	c.Command[0], c.Command[1] = names.LauncherBinary, "release"
	for _, agent := range pod.InitContainers {
		if agent.Name == names.AgentContainer {
			c.ImagePullPolicy = agent.ImagePullPolicy
		}
	}
	return c
}

// answer returns what the pod's asker has said, or "" until it has ended.
func answer(pod *corev1.Pod, image string) string {
	name := asker(pod.Spec, image, "").Name
	for _, c := range pod.Status.EphemeralContainerStatuses {
		switch ended := c.State.Terminated; {
		case c.Name != name || ended == nil:
		case ended.ExitCode != 0 || ended.Message == "":
			return names.UnknownRelease
		default:
			return ended.Message
		}
	}
	return ""
}
