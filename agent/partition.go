package agent

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"lockstep.local/lockstep/agent/kube"
	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/port"
	"lockstep.local/lockstep/agent/reach"
	"lockstep.local/lockstep/internal/knock"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

const (
	reachInterval = 500 * time.Millisecond
	// returnWait is how long a server that was cut off stays frozen for a peer to say that it takes writes without it.
	// Peers that still wait for this server do not answer.
	returnWait = 2 * time.Second
)

// partition is what the agent does about peers that its MinIO cannot reach.
//
// MinIO waits 20 to 30 s for such a peer. Every request hangs meanwhile, and an overwrite without versioning
// destroys its key if the client gives up. So the side that has write quorum goes on without the other.
// The other side serves nothing, and is frozen so that it shows nobody its outdated copies when the network returns.
// A connection that may still be in its handshake is left to time out, because MinIO would otherwise never dial that peer again.
// These measures lapse 5 s after the agent stops repeating them.
// MinIO's --conn-user-timeout would shorten the wait too, but also for slow clients, and whether or not the rest have quorum.
type partition struct {
	// peers keeps the last address of a member that gossip has given up.
	peers  map[netip.Addr]string
	silent reach.Silent
	// givenUp lists the peers that MinIO goes on without, and changed is when that list last did, in Unix milliseconds.
	givenUp []string
	changed int64
	// isolated lasts from the freeze until the peers have been asked whether they went on, and returning while they are.
	isolated, returning bool
	// starts is the launcher's count at the freeze, which concerns only that process.
	starts uint64
}

func (a *agent) watchReach(ctx context.Context) {
	watcher := reach.Watcher{
		Exchanges: func() (map[netip.Addr]port.Exchange, error) { return port.Exchanges(names.MinIOPort) },
		Answers: func(ctx context.Context, address netip.Addr) bool {
			return knock.Answers(ctx, new(net.Dialer).DialContext, netip.AddrPortFrom(address, names.MinIOPort).String())
		},
		Resolve: func(ctx context.Context, pod string) []netip.Addr {
			found, _ := a.resolveEach(ctx, []string{pod})
			return found
		},
	}
	for sleep(ctx, reachInterval) {
		peers, _ := ask(ctx, a, a.peersToWatch)
		if len(peers) == 0 {
			continue
		}
		silent, err := watcher.Look(ctx, peers)
		if err != nil {
			a.Log.Debug("cannot tell which peers MinIO reaches", "error", err)
		}
		a.post(ctx, func() {
			changed := !maps.Equal(silent, a.partition.silent)
			a.partition.silent = silent
			if changed {
				a.followPartition(ctx)
			}
		})
	}
}

func (a *agent) peersToWatch() map[netip.Addr]string {
	if a.gossip == nil || a.record == nil || a.record.Committed == nil || !a.launcherKnows(control.OpIsolate) {
		return nil
	}
	peers := a.gossip.Pods()
	living := slices.Collect(maps.Values(peers))
	for address, pod := range a.partition.peers {
		if peers[address] == "" && !slices.Contains(living, pod) {
			peers[address] = pod
		}
	}
	maps.DeleteFunc(peers, func(_ netip.Addr, pod string) bool { return pod == a.Pod || !a.record.Committed.Pools.Has(pod) })
	a.partition.peers = peers
	return peers
}

// followPartition repeats its commands every second. They lapse without that, so a dead agent leaves nothing frozen.
func (a *agent) followPartition(ctx context.Context) {
	p, state := &a.partition, a.server.state
	if a.record == nil || a.record.Committed == nil || state.Frozen {
		return
	}
	pools := a.record.Committed.Pools
	a.giveUp(p.silent.GivenUp(pools, time.Now()))
	cutOff := p.silent.CutOff(pools)
	p.isolated = p.isolated && state.Generation != "" && state.Starts == p.starts
	switch {
	case state.Generation == "":
	case cutOff && !p.isolated:
		a.Log.Warn("MinIO is cut off from most of its peers, and stays frozen until it reaches them")
		p.isolated, p.starts = true, state.Starts
	case !cutOff && p.isolated && !p.returning:
		a.beginReturn(ctx)
	}
	if p.isolated {
		a.command(control.OpIsolate, nil)
	}
}

func (a *agent) giveUp(pods []string) {
	p := &a.partition
	if len(pods)+len(p.givenUp) == 0 {
		return
	}
	if !slices.Equal(pods, p.givenUp) {
		a.Log.Info("the peers that MinIO goes on without have changed", "now", pods)
		p.givenUp, p.changed = pods, time.Now().UnixMilli()
		a.showStatus()
		if pool, found := a.ownPool(); found && slices.ContainsFunc(pods, pool.Has) {
			a.closeBudget()
		}
	}
	command := control.Command{Op: control.OpDisconnect}
	for _, pod := range pods {
		command.Peers = append(command.Peers, p.silent[pod].Address)
	}
	a.tell(command)
}

// beginReturn has a server that its peers went on without start as any other that was away.
// It has missed their news of users and buckets too, which a new process loads.
func (a *agent) beginReturn(ctx context.Context) {
	p := &a.partition
	gen, _ := a.disk.Generation(a.server.active)
	tenant, starts := a.tenantOf(gen), p.starts
	p.returning = true
	go func() {
		writer, _ := tenant.Writer(ctx, returnWait, a.Pod)
		a.post(ctx, func() {
			p.isolated, p.returning = false, false
			switch {
			case writer != nil && a.server.state.Starts == starts:
				a.event(ctx, kube.Normal, "Rejoining", "MinIO was cut off while its peers took writes, and starts again once its outdated copies are dropped")
				a.noteAbsence()
				a.stopMinIO(protocol.Stop{Retire: true})
			case a.record.Round == nil:
				a.command(control.OpThaw, nil)
			}
		})
	}()
}
