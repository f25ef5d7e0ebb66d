package rollout

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/protocol"
)

// DeletePod deletes a server's pod under the record's lock, so that no round opens meanwhile. first, if not nil, runs between the two.
func DeletePod(ctx context.Context, publisher *publish.Publisher, pod protocol.Replacement, first func() error) error {
	if err := publisher.LockFor(ctx, pod); err != nil {
		return err
	}
	if first != nil {
		if err := first(); err != nil {
			return err
		}
	}
	return DeleteAgentless(ctx, publisher, pod)
}

// DeleteAgentless is the one exception to the lock, for the pods of minio/operator.
// No round can open while such a pod runs, since it applies no generation.
func DeleteAgentless(ctx context.Context, publisher *publish.Publisher, pod protocol.Replacement) error {
	target := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: publisher.Tenant.Namespace, Name: pod.Pod}}
	if err := publisher.Client.Delete(ctx, target, client.Preconditions{UID: new(types.UID(pod.UID))}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete pod %s: %w", pod.Pod, err)
	}
	return nil
}
