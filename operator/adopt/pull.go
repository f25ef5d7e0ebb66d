package adopt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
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
		install := container(set.Spec.Template.Spec.InitContainers, names.InstallContainer)
		probe := corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon{
			Name: name, Image: install.Image, ImagePullPolicy: install.ImagePullPolicy, SecurityContext: install.SecurityContext,
			Command: []string{names.OperatorBinary, "--help"},
		}}
		for _, member := range (protocol.Pools{{StatefulSet: set.Name, Servers: int(pool.Servers)}}).Members() {
			pod := a.pods[member]
			if !slices.ContainsFunc(pod.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return c.Name == name }) {
				with := pod.DeepCopy()
				with.Spec.EphemeralContainers = append(with.Spec.EphemeralContainers, probe)
				if err := a.Client.SubResource("ephemeralcontainers").Patch(ctx, with, client.StrategicMergeFrom(pod), asLockstep); err != nil {
					return fmt.Errorf("add a container to pod %s that fetches image %s: %w", member, a.Image, err)
				}
			}
			var state corev1.ContainerState
			for _, c := range pod.Status.EphemeralContainerStatuses {
				if c.Name == name {
					state = c.State
				}
			}
			if state.Running == nil && state.Terminated == nil && waiting == nil {
				reason := cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{Reason: "requested"}).Reason
				waiting = wait("kubelet is fetching image %s for pod %s (%s); no pod is replaced until it has", a.Image, member, reason)
			}
		}
	}
	return waiting
}
