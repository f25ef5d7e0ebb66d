// Package images gets a new MinIO image's server into every pod before the
// barrier switches to it. Servers with different binaries do not join, so pods
// cannot simply be replaced first. Only kubelet pulls.
//
// In order: an ephemeral container copies the server into each running pod,
// which proves the image; the pod templates get an init container that does the
// same, so that a pod can be re-created at any moment (rule 8); the generation
// is proposed. Once it is committed the templates name the image, and pods roll.
package images

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// State is all that the plan depends on.
type State struct {
	// Current is the image of the pod templates, and Wanted the spec's.
	Current, Wanted string
	// Attempt changes when the user asks for a failed export to be tried again.
	Attempt string
	// OwnImage is the image of Lockstep.
	OwnImage string
	Record   protocol.Record
	Pods     snapshot.Pods
	Sets     map[string]*appsv1.StatefulSet
}

// Plan is what to do now.
type Plan struct {
	// Exporters are the ephemeral containers to add, by pod.
	Exporters map[string][]corev1.EphemeralContainer
	// Carried lists the other images whose server a new pod must get.
	Carried []string
	// Blocked keeps a generation with the wanted image from being proposed.
	Blocked *status.Finding
	// Coming is an image that is on its way to being proposed. A pod that is
	// replaced now would be replaced twice.
	Coming string
}

// NewPlan works out the next step.
func NewPlan(s State) Plan {
	p := Plan{Exporters: map[string][]corev1.EphemeralContainer{}}
	p.repair(s)
	pending, firstBoot := s.Record.Pending(), s.Record.Committed == nil && len(s.Record.Former) == 0
	if pending != nil && pending.Image != s.Current && pending.Image != s.Wanted && !firstBoot {
		_ = p.fetch(s, pending.Image) // It is proposed already, so there is nothing to hold.
	}
	if s.Wanted != s.Current {
		p.Blocked = p.fetch(s, s.Wanted)
		if pending == nil && (p.Blocked == nil || !p.Blocked.Stalled) {
			p.Coming = s.Wanted
		}
	}
	return p
}

// fetch returns what still stands between the pods and a switch to image.
func (p *Plan) fetch(s State, image string) *status.Finding {
	var waiting, failed []string
	proven := false
	for _, name := range s.running() {
		pod, said := s.Pods[name], s.Pods.Agent(name)
		if has(pod, said, image) {
			proven = true
			continue
		}
		exporter := render.Exporter(pod.Spec, image, image, s.Attempt)
		if !Supplies(pod.Spec, image) {
			p.add(pod, exporter)
		}
		if why := failure(pod, said, image, exporter.Name); why != "" {
			failed = append(failed, name+": "+why)
		}
		waiting = append(waiting, name)
	}

	// An image that cannot be pulled must stay out of the templates, where it
	// would keep a re-created pod from starting.
	var behind []string
	carried := proven && waiting == nil
	for _, name := range slices.Sorted(maps.Keys(s.Sets)) {
		set := s.Sets[name]
		supplied := Supplies(set.Spec.Template.Spec, image)
		carried = carried || supplied
		if !supplied || set.Status.ObservedGeneration != set.Generation {
			behind = append(behind, name)
		}
	}
	if failed == nil && waiting == nil {
		p.askRelease(s, image)
	}
	if carried {
		p.Carried = append(p.Carried, image)
	}

	switch {
	case failed != nil:
		return status.Stall(status.ImageUnusable, fmt.Sprintf("image %s cannot be used on %s. The servers keep %s, and other edits wait: correct spec.image or take it back",
			image, status.Clip(failed[0], 400), s.Current))
	case waiting != nil:
		return status.Wait(status.FetchingImage, fmt.Sprintf("kubelet is fetching image %s for %s; the servers keep serving", image, status.List(waiting)))
	case !proven:
		return status.Wait(status.FetchingImage, "image "+image+" is fetched as soon as a pod runs")
	case behind != nil:
		return status.Wait(status.FetchingImage, fmt.Sprintf("new pods of StatefulSet %s would not get image %s yet", status.List(behind), image))
	}
	return nil
}

// repair brings the committed binary to a pod that lacks it. If the pod already
// has the committed image, its tag has moved, and the peers know the old content.
func (p *Plan) repair(s State) {
	committed := s.Record.Committed
	if committed == nil {
		return
	}
	var known []string
	for _, name := range s.running() {
		if s.Pods.Running(name) == committed.Number {
			known = append(known, digests(s.Pods[name])...)
		}
	}
	slices.Sort(known)
	for _, name := range s.running() {
		pod, said := s.Pods[name], s.Pods.Agent(name)
		switch {
		case !said.LacksBinary:
		case !has(pod, said, committed.Image):
			p.add(pod, render.Exporter(pod.Spec, committed.Image, committed.Image, s.Attempt))
		default:
			for _, source := range slices.Compact(slices.Clone(known)) {
				if !slices.Contains(digests(pod), source) {
					p.add(pod, render.Exporter(pod.Spec, committed.Image, source, s.Attempt))
				}
			}
		}
	}
}

func (p *Plan) add(pod *corev1.Pod, c corev1.Container) {
	named := func(e corev1.EphemeralContainer) bool { return e.Name == c.Name }
	if !slices.ContainsFunc(slices.Concat(pod.Spec.EphemeralContainers, p.Exporters[pod.Name]), named) {
		p.Exporters[pod.Name] = append(p.Exporters[pod.Name], corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon(c)})
	}
}

// running lists the pods whose containers run. The rest are the barrier's to wait for, or to leave out.
func (s State) running() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Pods)), func(name string) bool { return s.Pods.Down(name) != "" })
}
