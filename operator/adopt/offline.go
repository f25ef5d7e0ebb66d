package adopt

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

// MinIO takes a drive offline only when a call to it fails. A peer that first
// calls after a pod has gone gets no answer at all, and holds its clients' reads
// until its cache of addresses turns over, in up to 30 s. An old pod has no agent
// to forestall that. So an ephemeral container keeps its address refusing
// connections for a moment, in which the operator has every peer call it.
const (
	lingerContainer = "lockstep-linger"
	lingerScript    = `trap 'sleep 5; exit 0' TERM; sleep 2147483647 & wait`
	// lingerPatience is how long a pod's deletion waits for that container to start.
	lingerPatience = 15 * time.Second
	offlineTimeout = 2 * time.Second
)

// linger reports whether the container has started, or never will. It has MinIO's
// image, which the node has and whose entrypoint needs a shell too.
func (a *Adopter) linger(ctx context.Context, pod *corev1.Pod) (settled bool, err error) {
	if a.pods.Down(pod.Name) != "" {
		return true, nil
	}
	server := snapshot.Container(pod.Spec.Containers, names.MinIOContainer)
	state, err := a.addEphemeral(ctx, pod, corev1.EphemeralContainerCommon{
		Name: lingerContainer, Image: server.Image, ImagePullPolicy: corev1.PullIfNotPresent, SecurityContext: server.SecurityContext,
		Command: []string{"sh", "-c", lingerScript},
	})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		log.FromContext(ctx).Info("A pod goes without lingering, so some reads may be slow", "pod", pod.Name, "error", err.Error())
		return true, nil
	}
	return state.Running != nil || state.Terminated != nil, err
}

// takeDrivesOffline has the peers of an old pod that is stopping reach for its drives.
func (a *Adopter) takeDrivesOffline(ctx context.Context, gen *protocol.Generation, old []string) {
	if !slices.ContainsFunc(old, func(pod string) bool { return a.pods[pod].DeletionTimestamp != nil }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, offlineTimeout)
	defer cancel()
	peers := slices.DeleteFunc(gen.Pools.Members(), func(pod string) bool { return a.pods.Down(pod) != "" })
	minio.AskEach(ctx, peers, a.servers(a.Tenant, a.pods, gen.Content).Dial)
}
