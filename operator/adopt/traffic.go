package adopt

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/protocol"
)

// While pods are replaced one by one, the S3 Service selects on ServingLabel too.
// An old pod stops the moment it is deleted, so it must leave the Service first.
// And old servers cache a peer's address for 30 s or more, during which a new pod
// can be ready and still refuse writes.
const (
	ServingLabel = "lockstep/serving"
	serving      = "true"
	// leavingPrefix is followed by the Unix time from which the pod may be deleted.
	leavingPrefix = "until-"
	// leaveTime is for kube-proxy to hear of it, and for requests in flight.
	leaveTime = 3 * time.Second
)

// admit labels the old pods, and each new one once it takes writes.
func (a *Adopter) admit(ctx context.Context, gen *protocol.Generation) error {
	for _, name := range gen.Pools.Members() {
		if pod := a.pods[name]; !a.State.AtOnce && pod != nil && pod.Labels[ServingLabel] == "" && (a.isOld(name) || a.pods.Running(name) == gen.Number) {
			if err := a.label(ctx, pod, serving); err != nil {
				return err
			}
		}
	}
	return nil
}

// leave takes a pod out of the Service, and reports whether it may be deleted by now.
func (a *Adopter) leave(ctx context.Context, pod *corev1.Pod) (left bool, err error) {
	lingers, err := a.linger(ctx, pod)
	if err != nil {
		return false, err
	}
	if until, err := strconv.ParseInt(strings.TrimPrefix(pod.Labels[ServingLabel], leavingPrefix), 10, 64); err == nil {
		past := a.Now().Sub(time.Unix(until, 0))
		return (past >= 0 && lingers) || past >= lingerPatience, nil
	}
	return false, a.label(ctx, pod, leavingPrefix+strconv.FormatInt(a.Now().Add(leaveTime).Unix(), 10))
}

// recall puts back every pod that was about to go, but for the one named.
func (a *Adopter) recall(ctx context.Context, except string) error {
	for name, pod := range a.pods {
		if name != except && pod.DeletionTimestamp == nil && strings.HasPrefix(pod.Labels[ServingLabel], leavingPrefix) {
			if err := a.label(ctx, pod, serving); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Adopter) label(ctx context.Context, pod *corev1.Pod, value string) error {
	// The UID in the patch keeps the label off a successor.
	before := pod.DeepCopy()
	before.UID = ""
	metav1.SetMetaDataLabel(&pod.ObjectMeta, ServingLabel, value)
	if err := a.Client.Patch(ctx, pod, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("label pod %s: %w", pod.Name, err)
	}
	return nil
}

// narrowService makes the S3 Service select on ServingLabel, or no longer.
func (a *Adopter) narrowService(ctx context.Context, narrow bool) error {
	svc := &corev1.Service{}
	err := a.Reader.Get(ctx, keyOf(a.Tenant, a.Tenant.MinIOServiceName()), svc)
	if err == nil {
		err = a.patch(ctx, svc, func() {
			delete(svc.Spec.Selector, ServingLabel)
			if narrow && svc.Spec.Selector != nil {
				svc.Spec.Selector[ServingLabel] = serving
			}
		})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("change the selector of Service %s: %w", a.Tenant.MinIOServiceName(), err)
	}
	return nil
}
