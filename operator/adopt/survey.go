package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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

// takeSurvey asks every server, because each has its own connections to the
// drives. Every member's pod must run.
func takeSurvey(ctx context.Context, opts Options, t *v2.Tenant, pods status.Pods, gen protocol.Content) survey {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	members := gen.Pools.Members()
	views, errs, faults := make([]minio.View, len(members)), make([]error, len(members)), make([]string, len(members))
	var healing []string
	var group sync.WaitGroup
	for i, name := range members {
		group.Go(func() {
			server, err := dial(opts, t, pods[name], gen)
			if err == nil {
				views[i], err = server.SeenDrives(ctx)
			}
			if err == nil && i == 0 {
				healing, err = server.HealingDrives(ctx)
			}
			switch errs[i] = err; {
			case minio.IsStarting(err):
				faults[i] = "the server of pod " + name + " has not joined its peers"
			case err != nil:
				log.FromContext(ctx).Info("A server did not say which drives it sees", "pod", name, "error", err.Error())
				faults[i] = noAnswer(name)
			case views[i].Seen < views[i].Total:
				faults[i] = fmt.Sprintf("pod %s sees %d of %d drives", name, views[i].Seen, views[i].Total)
			}
		})
	}
	group.Wait()
	if len(healing) > 0 {
		return survey{fault: "drive " + slices.Min(healing) + " is healing"}
	}
	s := survey{fault: cmp.Or(faults...)}
	stuck := slices.IndexFunc(errs, minio.IsStarting)
	if stuck < 0 {
		return s
	}
	pool := gen.Pools[slices.IndexFunc(gen.Pools, func(p protocol.Pool) bool { return protocol.Pools{p}.Has(members[stuck]) })]
	for i, view := range views {
		if i != stuck && (errs[i] != nil || !view.Writable || view.Seen < view.Total-pool.Drives) {
			return s
		}
	}
	s.stuck = members[stuck]
	return s
}
