package agent

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"lockstep.local/lockstep/agent/gate"
	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

const (
	// maxClientHold covers a pause, or a fatal setting and its revert. After it
	// clients get errors rather than silence, whatever became of the agent.
	maxClientHold = 15 * time.Second
	// firstRequestWait lets a client that has just connected send its request.
	firstRequestWait = 100 * time.Millisecond
	quiescePoll      = 10 * time.Millisecond

	cannotHold = "restart.holdConnections is not in effect"
)

// clients is what it takes to make clients wait, and no peer.
type clients struct {
	// gated says that the tenant asks for restart.holdConnections, and that the pod allows it.
	gated bool
	// peers is where the members were at the last Prepare, in either address
	// family. It is empty unless all were found.
	peers []netip.Addr
}

// tryGate finds out early whether the gate works. An agent before this one may
// have left it closed, and nothing here would open it.
func (a *agent) tryGate() {
	if a.HoldConnections {
		err := gate.Open()
		a.clients.gated, a.problems.hold = err == nil, describe(cannotHold, err)
	}
}

// findPeers does before the pause what would be slow within it.
func (a *agent) findPeers(ctx context.Context) {
	members := a.record.Members()
	a.clients.peers = nil
	go func() {
		if peers, err := a.resolveAll(ctx, members); err == nil {
			a.post(ctx, func() { a.clients.peers = peers })
		}
	}()
}

// knownPeers adds what gossip knows, which covers a pod that was replaced since.
func (a *agent) knownPeers(more ...netip.Addr) []netip.Addr {
	peers := slices.Concat(a.clients.peers, more)
	if a.gossip != nil {
		peers = append(peers, a.gossip.Addresses()...)
	}
	slices.SortFunc(peers, netip.Addr.Compare)
	return slices.Compact(peers)
}

func (a *agent) quiesceClients(ctx context.Context, quiesce protocol.Quiesce) {
	g := gate.Gate{Port: names.MinIOPort, Peers: a.knownPeers()}
	err := g.Close(maxClientHold)
	a.problems.hold = describe(cannotHold, err)
	if err != nil {
		a.raise(protocol.Quiesced(quiesce))
		return
	}
	a.Log.Info("holding clients back")
	gen, _ := a.disk.Generation(a.server.active)
	busy := local.New(names.MinIOPort, a.Dirs.Certs, control.Start{TLS: gen.TLS, Host: a.host(a.Pod)}, a.disk.Environment(gen)).Busy
	go func() {
		quiescing, cancel := context.WithTimeout(ctx, protocol.QuiesceWait)
		defer cancel()
		if err := endConnections(quiescing, g, busy); err != nil {
			a.Log.Warn("clients' open connections end only with MinIO", "error", err)
		}
		a.postEvent(ctx, protocol.Quiesced(quiesce))
	}()
}

func endConnections(ctx context.Context, g gate.Gate, busy func(context.Context) bool) error {
	left, err := g.Clients()
	for wait := firstRequestWait; left > 0 && err == nil; wait = quiescePoll {
		if !sleep(ctx, wait) {
			return ctx.Err()
		}
		// busy says no when it gets no answer.
		if !busy(ctx) && ctx.Err() == nil {
			left, err = g.EndIdle()
		}
	}
	return err
}

func (a *agent) admitClients() {
	a.Log.Info("letting clients in")
	if err := gate.Open(); err != nil {
		a.Log.Warn("clients must wait until the hold expires", "error", err)
	}
}
