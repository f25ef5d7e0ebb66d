package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// askTimeout outlasts the 10 s that MinIO gives a silent peer.
const askTimeout = 15 * time.Second

func dial(opts Options, t *v2.Tenant, pod *corev1.Pod, gen protocol.Content) (Server, error) {
	address, serverName := status.Pods{pod.Name: pod}.Server(pod.Name, t, opts.ClusterDomain)
	return opts.Dial(address, serverName, gen)
}

// noAnswer leaves out the error, whose port numbers would make status flap.
func noAnswer(pod string) string {
	return fmt.Sprintf("the operator gets no answer from pod %s on port %d; its log has the cause", pod, names.MinIOPort)
}

// survey is what the servers say of their drives.
type survey struct {
	// fault is "" if every server sees every drive, and none heals.
	fault string
	// stuck names the one server that has not joined, if the others do without it.
	stuck string
}

// takeSurvey needs every member's pod to run.
func takeSurvey(ctx context.Context, opts Options, t *v2.Tenant, pods status.Pods, gen protocol.Content) survey {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	dialPod := func(pod string) (Server, error) { return dial(opts, t, pods[pod], gen) }
	sights := minio.AskEach(ctx, gen.Pools.Members(), dialPod)
	if first := &sights[0]; first.Err == nil {
		var healing []string
		server, err := dialPod(first.Pod)
		if err == nil {
			healing, err = server.HealingDrives(ctx)
		}
		if first.Err = err; len(healing) > 0 {
			return survey{fault: "drive " + slices.Min(healing) + " is healing"}
		}
	}
	found := survey{stuck: stuckAlone(gen.Pools, sights)}
	for _, s := range sights {
		found.fault = cmp.Or(found.fault, faultOf(ctx, s))
	}
	return found
}

func faultOf(ctx context.Context, s minio.Sight) string {
	switch {
	case minio.IsStarting(s.Err):
		return "the server of pod " + s.Pod + " has not joined its peers"
	case s.Err != nil:
		log.FromContext(ctx).Info("A server did not say which drives it sees", "pod", s.Pod, "error", s.Err.Error())
		return noAnswer(s.Pod)
	case s.Seen < s.Total:
		return fmt.Sprintf("pod %s sees %d of %d drives", s.Pod, s.Seen, s.Total)
	}
	return ""
}

func stuckAlone(list protocol.Pools, sights []minio.Sight) string {
	i := slices.IndexFunc(sights, func(s minio.Sight) bool { return minio.IsStarting(s.Err) })
	if i < 0 {
		return ""
	}
	stuck := sights[i].Pod
	pool := list[slices.IndexFunc(list, func(p protocol.Pool) bool { return protocol.Pools{p}.Has(stuck) })]
	if slices.ContainsFunc(sights, func(s minio.Sight) bool {
		return s.Pod != stuck && (s.Err != nil || !s.Writable || s.Seen < s.Total-pool.Drives)
	}) {
		return ""
	}
	return stuck
}
