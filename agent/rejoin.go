package agent

import (
	"context"
	"net/netip"
	"time"

	"lockstep.local/lockstep/agent/heal"
	"lockstep.local/lockstep/agent/kube"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// rejoinTail is how long a server that has returned still follows the writes that began without it.
const rejoinTail = time.Minute

// rejoining is the agent's latest call of heal.Healer.Rejoin.
type rejoining struct {
	cancel context.CancelFunc
	began  time.Time
	// starts is the launcher's count when it began. It permits only the next start.
	starts uint64
	ready  bool
	// serving is a peer that took writes without this server, or nil.
	serving heal.Peer
}

func (a *agent) rejoinIsCurrent() bool {
	return a.rejoining.cancel != nil && a.rejoining.starts == a.server.state.Starts
}

func (a *agent) behind() bool {
	rejoined := a.rejoinIsCurrent() && a.rejoining.ready
	return a.server.state.Generation == "" && !rejoined
}

// doubtsRecord covers a restore of etcd, which takes the record back in time under its own UID. A pod that
// has a later copy notices that at its next read, but a new one can only compare with its peers.
func (a *agent) doubtsRecord() bool {
	return a.gossip != nil && (a.gossip.Greeting() || len(a.gossip.Overtakers(*a.record)) > 0)
}

// rejoin begins once nothing else keeps MinIO from starting.
func (a *agent) rejoin(ctx context.Context) {
	if a.rejoinIsCurrent() || !a.node.Status().AwaitsRejoin || a.doubtsRecord() {
		return
	}
	gen, found := a.disk.Generation(a.record.Committed.ID)
	if !found {
		return
	}
	a.endRejoin()
	ctx, cancel := context.WithCancel(ctx)
	a.rejoining = rejoining{cancel: cancel, began: time.Now(), starts: a.server.state.Starts}
	go a.healer.Rejoin(ctx, a.tenantOf(gen), func(serving heal.Peer, err error) {
		a.post(ctx, func() {
			if err != nil {
				message := "MinIO starts with copies that may have been overwritten meanwhile: " + redact(err.Error(), gen.Env)
				a.Log.Warn(message)
				a.event(ctx, kube.Warning, "StartedBehind", message)
			}
			a.rejoining.ready, a.rejoining.serving = true, serving
			a.retellProcess()
		})
	})
}

func (a *agent) tenantOf(gen protocol.Generation) heal.Tenant {
	return heal.Tenant{Pools: gen.Pools, Dial: func(ctx context.Context, pod string) (heal.Peer, error) {
		// Under bucket DNS, MinIO would take the pod's name for a bucket's.
		addresses, err := a.resolveAll(ctx, []string{pod})
		if err != nil {
			return nil, err
		}
		return minio.NewClient(netip.AddrPortFrom(addresses[0], names.MinIOPort).String(), a.host(pod), gen.Content)
	}}
}

// servingPeer is nil unless the pod is new to its Service, and the tenant serves without it.
func (a *agent) servingPeer() heal.Peer {
	if a.rejoining.starts > 0 || a.server.state.Starts > 1 {
		return nil
	}
	return a.rejoining.serving
}

func (a *agent) endRejoin() {
	if a.rejoining.cancel != nil {
		a.rejoining.cancel()
	}
	a.rejoining = rejoining{}
}

func (a *agent) endRejoinSoon() {
	if a.rejoining.cancel != nil {
		time.AfterFunc(rejoinTail, a.rejoining.cancel)
	}
}

func (a *agent) rejoinProblem(node protocol.Status) string {
	if node.AwaitsRejoin && a.gossip != nil {
		if ahead := a.gossip.Overtakers(*a.record); len(ahead) > 0 {
			return "MinIO does not start, because pod " + ahead[0] + " knows a later generation than the record does, as after a restore of etcd"
		}
	}
	if !node.AwaitsRejoin || !a.rejoinIsCurrent() || time.Since(a.rejoining.began) < slowStart {
		return ""
	}
	return "MinIO starts once its peers' names resolve, they answer on port 9000, and the copies that were overwritten while it was away are dropped"
}
