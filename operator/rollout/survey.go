package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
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

func (r *Roller) survey(ctx context.Context, t *v2.Tenant, gen *protocol.Generation, pods status.Pods) *Survey {
	if gen == nil {
		return &Survey{Unseen: "the committed generation, with the credentials to ask, is not in its Secret"}
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	members := gen.Pools.Members()
	if i := slices.IndexFunc(members, func(name string) bool { return pods[name] == nil || pods[name].Status.PodIP == "" }); i >= 0 {
		return &Survey{Unseen: "pod " + members[i] + " does not run"}
	}
	dial := func(pod string) (Server, error) { return r.dial(t, gen, pods, pod) }
	sights := minio.AskEach(ctx, members, dial)
	var found Survey
	if first := &sights[0]; first.Err == nil {
		found.Healing, first.Err = healingDrive(ctx, dial, first.Pod)
	}
	for _, s := range sights {
		unseen := when(s.Seen < s.Total, fmt.Sprintf("pod %s sees %d of %d drives", s.Pod, s.Seen, s.Total))
		switch {
		case minio.IsLockedOut(s.Err):
			unseen = when(!allReadyFor(members, pods, blindWait), "root may not ask MinIO, so every pod must have been ready for "+blindWait.String())
		case s.Err != nil:
			// The error has port numbers in it, which would make status flap.
			log.FromContext(ctx).Info("A server did not say which drives it sees", "pod", s.Pod, "error", s.Err.Error())
			unseen = "the operator gets no answer from pod " + s.Pod + " on port " + strconv.Itoa(names.MinIOPort)
		}
		found.Unseen = cmp.Or(found.Unseen, unseen)
	}
	return &found
}

func healingDrive(ctx context.Context, dial func(pod string) (Server, error), pod string) (string, error) {
	server, err := dial(pod)
	if err != nil {
		return "", err
	}
	drives, err := server.HealingDrives(ctx)
	if len(drives) == 0 {
		return "", err
	}
	return "drive " + slices.Min(drives) + " is healing", nil
}

func (r *Roller) dial(t *v2.Tenant, gen *protocol.Generation, pods status.Pods, pod string) (Server, error) {
	address, serverName := pods.Server(pod, t, r.ClusterDomain)
	return r.Dial(address, serverName, gen.Content)
}

func allReadyFor(members []string, pods map[string]*corev1.Pod, period time.Duration) bool {
	return !slices.ContainsFunc(members, func(name string) bool {
		pod := pods[name]
		return pod == nil || readySince(pod).IsZero() || time.Since(readySince(pod)) < period
	})
}
