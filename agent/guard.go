package agent

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"lockstep.local/lockstep/agent/heal"
	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/minio"
)

const (
	// peersInterval is how often a guarded start looks for peers that are new or have moved.
	peersInterval = time.Second
	// latePeerWait is how long a peer whose pod runs counts as about to bring its drives.
	latePeerWait = 10 * time.Second
	// reconnectWait is how long a server that is not needed waits for the peers that still dial its predecessor's address.
	reconnectWait = time.Minute
	viewTimeout   = 5 * time.Second
)

var (
	errClientsWait  = errors.New("clients wait until it has looked for its drives again")
	errReconnecting = errors.New("it is not yet connected to every drive that its peers use")
)

// guards says whether a start should keep clients out until the server sees enough drives.
func (a *agent) guards() bool {
	return a.launcherKnows(control.OpAdmit) && len(a.record.Committed.Pools.Members()) > 1
}

// followGuard keeps the launcher told of the peers for as long as it keeps everyone else out.
func (a *agent) followGuard(ctx context.Context) {
	switch s := &a.server; {
	case s.state.Guarded && s.cancelGuard == nil && a.record != nil:
		ctx, s.cancelGuard = context.WithCancel(ctx)
		go a.tellPeers(ctx, a.record.Members())
	case !s.state.Guarded:
		a.endGuard()
	}
}

func (a *agent) endGuard() {
	if a.server.cancelGuard != nil {
		a.server.cancelGuard()
	}
	a.server.cancelGuard = nil
}

// tellPeers asks DNS only while a member is unaccounted for, so a normal round adds no lookups to its pause.
func (a *agent) tellPeers(ctx context.Context, members []string) {
	var told []netip.Addr
	for ok := true; ok; ok = sleep(ctx, peersInterval) {
		complete, _ := ask(ctx, a, func() bool {
			return a.clients.foundAll() && a.gossip != nil && a.gossip.Seen() >= len(members)
		})
		var resolved []netip.Addr
		if !complete {
			resolved, _ = a.resolveEach(ctx, members)
		}
		a.post(ctx, func() {
			// A lookup that fails once must not shut out a peer that was known.
			peers := a.knownPeers(slices.Concat(told, resolved)...)
			if !slices.Equal(peers, told) {
				told = peers
				a.tell(control.Command{Op: control.OpPeers, Peers: peers})
			}
		})
	}
}

// admit returns nil once clients may reach the server that began at the given time.
func (a *agent) admit(ctx context.Context, client *minio.Client, began time.Time) error {
	type outlook struct {
		guarded     bool
		unreachable []string
		serving     heal.Peer
	}
	now, ok := ask(ctx, a, func() outlook {
		o := outlook{guarded: a.server.state.Guarded, serving: a.servingPeer()}
		if a.gossip != nil {
			o.unreachable = a.gossip.Unreachable(0)
		}
		return o
	})
	if !ok || !now.guarded {
		return ctx.Err()
	}
	err := client.SeesEnough(ctx, func(pod string) bool {
		return slices.Contains(now.unreachable, pod) || time.Since(began) > latePeerWait
	})
	switch {
	case minio.IsLockedOut(err):
		return errClientsWait
	case err == nil && now.serving != nil && time.Since(began) < reconnectWait && lacksDrivesOf(ctx, client, now.serving):
		return errReconnecting
	case err == nil:
		a.post(ctx, func() { a.command(control.OpAdmit, nil) })
	}
	return err
}

// lacksDrivesOf reports whether the server would write without drives that the peer uses. Those would then keep
// former content, tags and locks, and nothing watches them as it does the drives of a pod that returns.
func lacksDrivesOf(ctx context.Context, own *minio.Client, peer heal.Peer) bool {
	asking, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	// A peer that has fallen silent may need this server, which is then not kept back.
	theirs, _ := peer.ConnectedDrives(asking)
	if peer.WriteHealth(asking) != nil {
		return false
	}
	ours, _ := own.ConnectedDrives(ctx)
	return slices.ContainsFunc(theirs, func(drive string) bool { return !slices.Contains(ours, drive) })
}
