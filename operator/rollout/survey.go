package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	surveyTimeout = 10 * time.Second
	// blindWait stands in for a survey that MinIO refuses. It outlasts MinIO's
	// DNS cache (30 s), its redial back-off (30 s) and its search for drives (15 s).
	blindWait = 90 * time.Second
)

// Survey is what the servers say of their drives. Each field is "" if all is well.
type Survey struct {
	Unseen  string
	Healing string
}

// survey asks every server, because each has its own connections to the drives,
// and a pod's readiness shows none of them.
func (r *Roller) survey(ctx context.Context, t *v2.Tenant, gen *protocol.Generation, pods map[string]*corev1.Pod) *Survey {
	if gen == nil {
		return &Survey{Unseen: "the committed generation, with the credentials to ask, is not in its Secret"}
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	members := gen.Pools.Members()
	unseen, healing := make([]string, len(members)), ""
	var group sync.WaitGroup
	for i, name := range members {
		pod := pods[name]
		if pod == nil || pod.Status.PodIP == "" {
			unseen[i] = "pod " + name + " does not run"
			continue
		}
		group.Go(func() {
			server, err := r.dial(t, gen, pods, name)
			if err == nil {
				unseen[i], err = unseenBy(ctx, server, name)
			}
			if err == nil && i == 0 {
				healing, err = healingDrive(ctx, server)
			}
			switch {
			case minio.IsLockedOut(err):
				unseen[i] = when(!allReadyFor(members, pods, blindWait),
					"root may not ask MinIO, so every pod must have been ready for "+blindWait.String())
			case err != nil:
				// The error has port numbers in it, which would make status flap.
				log.FromContext(ctx).Info("A server did not say which drives it sees", "pod", name, "error", err.Error())
				unseen[i] = "the operator gets no answer from pod " + name + " on port " + strconv.Itoa(names.MinIOPort)
			}
		})
	}
	group.Wait()
	return &Survey{Unseen: cmp.Or(unseen...), Healing: healing}
}

func (r *Roller) dial(t *v2.Tenant, gen *protocol.Generation, pods status.Pods, pod string) (Server, error) {
	address, serverName := pods.Server(pod, t, r.ClusterDomain)
	return r.Dial(address, serverName, gen.Content)
}

func unseenBy(ctx context.Context, server Server, pod string) (string, error) {
	view, err := server.SeenDrives(ctx)
	return when(view.Seen < view.Total, fmt.Sprintf("pod %s sees %d of %d drives", pod, view.Seen, view.Total)), err
}

func healingDrive(ctx context.Context, server Server) (string, error) {
	drives, err := server.HealingDrives(ctx)
	if len(drives) == 0 {
		return "", err
	}
	return "drive " + slices.Min(drives) + " is healing", nil
}

func allReadyFor(members []string, pods map[string]*corev1.Pod, period time.Duration) bool {
	return !slices.ContainsFunc(members, func(name string) bool {
		pod := pods[name]
		return pod == nil || readySince(pod).IsZero() || time.Since(readySince(pod)) < period
	})
}
