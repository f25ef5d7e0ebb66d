package adopt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

// pullImage has kubelet fetch Lockstep's image for each old pod, by an ephemeral
// container that exits at once. No pod then goes for one that cannot start, and
// no pause includes a download.
func (a *Adopter) pullImage(ctx context.Context, t *v2.Tenant) error {
	if len(a.ImagePullSecrets) > 0 {
		return nil // The old pods do not name them.
	}
	name := fmt.Sprintf("lockstep-pull-%.4x", sha256.Sum256([]byte(a.Image)))
	var waiting error
	for _, pool := range t.NamedPools() {
		set := render.StatefulSet(t, pool, "", a.Options.Options, nil)
		install := snapshot.Container(set.Spec.Template.Spec.InitContainers, names.InstallContainer)
		probe := corev1.EphemeralContainerCommon{
			Name: name, Image: install.Image, ImagePullPolicy: install.ImagePullPolicy, SecurityContext: install.SecurityContext,
			Command: []string{names.OperatorBinary, "--help"},
		}
		for _, member := range (protocol.Pool{StatefulSet: set.Name, Servers: int(pool.Servers)}).Members() {
			state, err := a.addEphemeral(ctx, a.pods[member], probe)
			if err != nil {
				return err
			}
			if state.Running == nil && state.Terminated == nil && waiting == nil {
				reason := cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{Reason: "requested"}).Reason
				waiting = wait("kubelet is fetching image %s for pod %s (%s); no pod is replaced until it has", a.Image, member, reason)
			}
		}
	}
	return waiting
}

// addEphemeral gives the pod that container, unless it has it, and returns the container's state.
func (a *Adopter) addEphemeral(ctx context.Context, pod *corev1.Pod, c corev1.EphemeralContainerCommon) (corev1.ContainerState, error) {
	for _, s := range pod.Status.EphemeralContainerStatuses {
		if s.Name == c.Name {
			return s.State, nil
		}
	}
	if slices.ContainsFunc(pod.Spec.EphemeralContainers, func(has corev1.EphemeralContainer) bool { return has.Name == c.Name }) {
		return corev1.ContainerState{}, nil
	}
	return corev1.ContainerState{}, children.AddEphemeral(ctx, a.Client, pod, corev1.EphemeralContainer{EphemeralContainerCommon: c})
}
