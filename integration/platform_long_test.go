//go:build integration && long

package integration

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
)

// assignedID is from a range such as OpenShift gives a namespace.
const assignedID int64 = 1000680000

// assignIDs fills in what a pod leaves open, as OpenShift's restricted-v2 does.
// An ID that Lockstep had fixed would stay, and show.
func assignIDs(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			context := cmp.Or(containers[i].SecurityContext, &corev1.SecurityContext{})
			context.RunAsUser = cmp.Or(context.RunAsUser, cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{}).RunAsUser, new(assignedID))
			context.RunAsNonRoot, context.AllowPrivilegeEscalation = new(true), new(false)
			context.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
			context.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
			containers[i].SecurityContext = context
		}
	}
}

// addGate stands for a mesh's first container. It ends once the test has cut the network.
func addGate(pod *corev1.Pod) {
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, corev1.Container{
		Name: "gate", Image: "lab.local/pause:1", Command: []string{"/bin/sh", "-c", "until [ -e /tmp/open ]; do sleep 1; done"},
	})
}

func TestLongAssignedIDsAndALateProxy(t *testing.T) {
	t.Parallel()
	const pod = "store-a-0"
	pool := lab.Pool("a", 1, 1)
	pool.SecurityContext, pool.ContainerSecurityContext = &corev1.PodSecurityContext{}, &corev1.SecurityContext{}
	tn := lab.NewTenant(t, pool)
	enforceRestricted(t, tn.Namespace)
	installWebhook(tn, func(pod *corev1.Pod) {
		addGate(pod)
		assignIDs(pod)
	})
	tn.Create()

	lab.Eventually(t, "the gate runs", func() error {
		status := tn.Pod(pod).Status
		return lab.Equal("running", status.PodIP != "" && len(status.InitContainerStatuses) > 0 && status.InitContainerStatuses[0].State.Running != nil, true)
	})
	// A mesh lets kubelet's probes through, and refuses the rest until its proxy is up.
	startProxy := lab.FilterNode(t, fmt.Sprintf("ip saddr %s ct state new reject", tn.Pod(pod).Status.PodIP))
	// The container may end before kubectl has heard back; the next wait tells.
	_, _ = lab.Command("", "kubectl", "exec", "--namespace", tn.Namespace, pod, "--container", "gate", "--", "touch", "/tmp/open")
	lab.Eventually(t, "the containers behind the agent start without a network", func() error {
		statuses := tn.Pod(pod).Status.ContainerStatuses
		return lab.Equal("running", len(statuses) > 0 && statuses[0].State.Running != nil, true)
	})
	lab.Consistently(t, 3*time.Second, "the agent reaches nothing", func() error {
		return lab.Equal("applied", tn.Pod(pod).Annotations[names.AppliedGeneration], "")
	})
	startProxy()
	tn.WaitReady()
	tn.StartLoad().FinishWithoutFailures()

	live := tn.Pod(pod)
	for _, c := range slices.Concat(live.Status.InitContainerStatuses, live.Status.ContainerStatuses) {
		lab.Must(t, lab.Equal(c.Name+"'s restarts", c.RestartCount, 0))
	}
	lab.Must(t, errors.Join(lab.Equal("a fixed group", live.Spec.SecurityContext.RunAsGroup, nil), lab.Equal("a fixed fsGroup", live.Spec.SecurityContext.FSGroup, nil)))
	for _, program := range []string{names.AgentBinary, names.InstalledLauncher, lab.MinIOBinary} {
		lab.Must(t, lab.Equal("the user of "+program, tn.UserOf(pod, program), fmt.Sprint(assignedID)))
	}
}
