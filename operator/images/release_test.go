package images

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/snapshot"
)

func TestReleasesComeFromTheBinaries(t *testing.T) {
	pods := snapshot.Pods{
		"a": pod("a", set("old"), names.AgentStatus{Release: "2024-12-18", Exports: []names.Export{{Image: "new", Release: "2025-04-08"}}}),
		"b": pod("b", set("new"), names.AgentStatus{Release: "2025-01-20"}),
		"c": pod("c", set("old"), names.AgentStatus{}),
	}
	for image, want := range map[string][]string{"old": {"2024-12-18"}, "new": {"2025-01-20", "2025-04-08"}, "other": {}} {
		if got := Releases(pods, image); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", image, got, want)
		}
	}
}

func TestOnePodIsAskedIfNoAgentReportsTheRelease(t *testing.T) {
	silent := names.AgentStatus{Exports: []names.Export{{Image: "new"}}}
	s := State{
		Current: "old", Wanted: "new", OwnImage: "lockstep", Sets: map[string]*appsv1.StatefulSet{"set": set("old", "new")},
		Pods: snapshot.Pods{"a": pod("a", set("old"), silent), "b": pod("b", set("old"), silent)},
	}
	plan := NewPlan(s)
	asked := plan.Exporters["a"]
	if len(plan.Exporters) != 1 || len(asked) != 1 || asked[0].Image != "lockstep" || !slices.Equal(asked[0].Command, []string{"/launcher", "release", "new"}) {
		t.Fatalf("got %+v", plan.Exporters)
	}
	s.Pods["a"].Spec.EphemeralContainers = asked
	if again := NewPlan(s); len(again.Exporters) > 0 || len(Releases(s.Pods, "new")) > 0 {
		t.Fatalf("while it runs: %+v", again.Exporters)
	}
	for want, ended := range map[string]corev1.ContainerStateTerminated{"2025-01-20": {Message: "2025-01-20"}, names.UnknownRelease: {ExitCode: 1, Message: "no"}} {
		s.Pods["a"].Status.EphemeralContainerStatuses = []corev1.ContainerStatus{{Name: asked[0].Name, State: corev1.ContainerState{Terminated: &ended}}}
		if got := Releases(s.Pods, "new"); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
