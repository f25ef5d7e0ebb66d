package images

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

func set(image string, carried ...string) *appsv1.StatefulSet {
	s := render.StatefulSet(&v2.Tenant{}, v2.Pool{Name: "a", Servers: 2, VolumesPerServer: 1}, image, render.Options{}, nil)
	for _, other := range carried {
		render.AddExporter(&s.Spec.Template.Spec, other)
	}
	return s
}

func pod(name string, from *appsv1.StatefulSet, said names.AgentStatus) *corev1.Pod {
	report, _ := json.Marshal(said)
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{names.AgentStatusAnnotation: string(report), names.RunningGeneration: "1"}},
		Spec:       *from.Spec.Template.Spec.DeepCopy(),
	}
	p.Spec.NodeName, p.Spec.Containers[0].Image = "node", "rewritten-by-a-webhook"
	p.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: names.MinIOContainer, ImageID: "minio@sha256:" + name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}}
	return p
}

func (p Plan) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(p.Exporters)) {
		for _, c := range p.Exporters[name] {
			parts = append(parts, name+" fetches "+c.Image)
		}
	}
	for _, image := range p.Carried {
		parts = append(parts, "carry "+image)
	}
	if p.Blocked != nil {
		parts = append(parts, fmt.Sprint("hold ", p.Blocked.Reason))
	}
	return strings.Join(parts, ", ")
}

func TestPlan(t *testing.T) {
	exported := names.AgentStatus{Exports: []names.Export{{Image: "new", Release: "2025-01-20"}}}
	fetched := func(s *State) {
		s.Pods["a"], s.Pods["b"] = pod("a", set("old"), exported), pod("b", set("old"), exported)
	}
	carried := func(s *State) { fetched(s); s.Sets["set"] = set("old", "new") }
	trying := func(s *State, state corev1.ContainerState) {
		fetched(s)
		b := pod("b", set("old"), names.AgentStatus{})
		c := render.Exporter(b.Spec, "new", "new", "")
		b.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon(c)}}
		b.Status.EphemeralContainerStatuses = []corev1.ContainerStatus{{Name: c.Name, State: state}}
		s.Pods["b"] = b
	}
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	died := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}

	for name, c := range map[string]struct {
		arrange func(*State)
		want    string
	}{
		"no change":                  {func(s *State) { s.Wanted = "old" }, ""},
		"a new image":                {func(*State) {}, "a fetches new, b fetches new, hold FetchingImage"},
		"one pod still pulls":        {func(s *State) { trying(s, waiting("ContainerCreating")) }, "hold FetchingImage"},
		"it cannot be pulled":        {func(s *State) { trying(s, waiting("ImagePullBackOff")) }, "hold ImageUnusable"},
		"its name is invalid":        {func(s *State) { trying(s, waiting("InvalidImageName")) }, "hold ImageUnusable"},
		"the copy failed":            {func(s *State) { trying(s, died) }, "hold ImageUnusable"},
		"the user asks to try again": {func(s *State) { trying(s, died); s.Attempt = "2" }, "b fetches new, hold FetchingImage"},
		"its server does not run": {func(s *State) {
			trying(s, corev1.ContainerState{})
			s.Pods["b"].Annotations[names.AgentStatusAnnotation] = `{"exports":[{"image":"new","problem":"no server"}]}`
		}, "hold ImageUnusable"},
		"no pod runs":                      {func(s *State) { s.Pods = nil }, "hold FetchingImage"},
		"fetched, but not in the template": {fetched, "carry new, hold FetchingImage"},
		"the template is not observed":     {func(s *State) { carried(s); s.Sets["set"].Generation = 2 }, "carry new, hold FetchingImage"},
		"ready to propose":                 {carried, "carry new"},
		"a pod is re-created meanwhile": {func(s *State) {
			carried(s)
			s.Pods["b"] = pod("b", s.Sets["set"], names.AgentStatus{})
		}, "carry new, hold FetchingImage"},
		"taken back while its round is open": {func(s *State) {
			carried(s)
			s.Wanted, s.Record.Round = "old", &protocol.Round{Target: protocol.Ref{ID: "g2", Image: "new"}}
		}, "carry new"},
		"taken back in time": {func(s *State) { carried(s); s.Wanted = "old" }, ""},
		"a pod came from the template before last": {func(s *State) {
			s.Current, s.Record.Committed.Image = "new", "new"
			s.Pods["b"] = pod("b", set("old"), names.AgentStatus{LacksBinary: true})
		}, "b fetches new"},
		"the tag has moved": {func(s *State) {
			s.Wanted, s.Pods["b"] = "old", pod("b", set("old"), names.AgentStatus{LacksBinary: true})
		}, "b fetches minio@sha256:a"},
	} {
		s := State{
			Current: "old", Wanted: "new", Record: protocol.Record{Committed: &protocol.Ref{Number: 1, ID: "g1", Image: "old"}},
			Pods: snapshot.Pods{"a": pod("a", set("old"), names.AgentStatus{}), "b": pod("b", set("old"), names.AgentStatus{})},
			Sets: map[string]*appsv1.StatefulSet{"set": set("old")},
		}
		if c.arrange(&s); NewPlan(s).String() != c.want {
			t.Errorf("%s: got %q, want %q", name, NewPlan(s), c.want)
		}
	}
}
