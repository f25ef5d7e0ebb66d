// Package agent is the sidecar of a MinIO pod: the loop that feeds events to
// the protocol's state machine and carries out its effects.
//
// One goroutine owns all state. Whatever may block runs in a goroutine of its
// own and posts its result back.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
	"time"

	"lockstep.local/lockstep/agent/gossip"
	"lockstep.local/lockstep/agent/heal"
	"lockstep.local/lockstep/agent/kube"
	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/metrics"
	"lockstep.local/lockstep/agent/stage"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

const (
	inboxSize = 2 * protocol.MaxMembers
	// housekeepingInterval paces what shows the passing of time: complaints and gauges.
	housekeepingInterval = time.Second
)

// Config is an agent's place in the world.
type Config struct {
	kube.Identity
	ClusterDomain string
	Gossip        netip.AddrPort
	// GossipEverywhere is for an agent that has a network namespace to itself.
	GossipEverywhere bool
	SecretDir        string
	Dirs             stage.Dirs
	// Socket is the launcher's, and MinIO the address of the pod's own server.
	Socket, MinIO string
	// Lookup resolves a DNS name.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	// Override delivers a person's order to end the open round without the API server.
	Override <-chan struct{}

	API     *kube.Client
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

type agent struct {
	Config
	began time.Time
	inbox chan func()
	// queue holds events that wait for the present effects to be carried out.
	queue []protocol.Event
	// fatal ends the loop. The supervisor then starts a new agent.
	fatal error
	turns atomic.Uint64

	node   *protocol.Node
	record *protocol.Record
	disk   *stage.Disk
	secret stage.Secret
	gossip *gossip.Gossip
	healer *heal.Healer

	server      server
	clients     clients
	inspecting  inspecting
	searches    searches
	rejoining   rejoining
	absences    absences
	partition   partition
	trials      trials
	cancelApply context.CancelFunc
	shown       shown
	problems    problems
	pause       names.Pause

	answersWebhook bool
}

// Run is the agent, until ctx ends or its disk fails it. MinIO keeps running either way.
func Run(ctx context.Context, cfg Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	disk, saved, err := stage.Open(cfg.Dirs, cfg.PodUID)
	if err != nil {
		return fmt.Errorf("open the pod's state: %w", err)
	}
	a := &agent{
		Config: cfg, began: time.Now(), inbox: make(chan func(), inboxSize), disk: disk, record: saved,
		node: protocol.NewNode(cfg.Pod, saved, rand.Uint32()),
	}
	a.shown.changed, a.absences.budgets = make(chan struct{}, 1), make(chan protocol.Pool, 1)
	a.raise(protocol.Clock{Now: time.Now()})
	if saved == nil {
		// Nothing has been applied in this pod, so any report on it came from a backup.
		a.shown.applied, a.shown.running, a.shown.status = new(""), new(""), new("")
	}
	a.raise(protocol.Staged{IDs: disk.Staged()})
	a.startHealer(ctx)

	go stage.WatchSecret(ctx, cfg.SecretDir, cfg.Log, func(s stage.Secret) { a.post(ctx, func() { a.secret = s; a.stageSecret(ctx) }) })
	go a.watchRecord(ctx)
	go a.followLauncher(ctx)
	go a.keepAnnotated(ctx)
	go a.closeBudgets(ctx)
	go a.watchReach(ctx)
	go watchLoop(ctx, time.Tick(housekeepingInterval), &a.turns, endWithStacks)
	a.loop(ctx)
	if a.fatal == nil {
		a.takeDrivesOffline(ctx)
	}
	if a.gossip != nil {
		return errors.Join(a.fatal, a.gossip.Close())
	}
	return a.fatal
}

func (a *agent) loop(ctx context.Context) {
	wake := time.NewTimer(0)
	defer wake.Stop()
	housekeeping := time.NewTicker(housekeepingInterval)
	defer housekeeping.Stop()
	for a.fatal == nil {
		a.turns.Add(1)
		select {
		case <-ctx.Done():
			return
		case job := <-a.inbox:
			job()
		case <-wake.C:
			a.raise(protocol.Tick{})
		case <-a.Override:
			a.Log.Warn("told to end the open round without the API server")
			a.raise(protocol.Override{})
		case <-housekeeping.C:
			// The time of day may have been set since.
			a.raise(protocol.Clock{Now: time.Now()})
			if len(a.problems.staging) > 0 || a.gossip == nil {
				a.stageSecret(ctx)
			}
			a.lookAtDrives()
			a.watchPeers()
			a.followPartition(ctx)
			a.showStatus()
		}
		a.step(ctx)
		a.seekVouching(ctx)
		a.rejoin(ctx)
		wake.Reset(a.node.Wake() - time.Since(a.began))
	}
}

func (a *agent) step(ctx context.Context) {
	for len(a.queue) > 0 {
		event := a.queue[0]
		a.queue = a.queue[1:]
		for _, effect := range a.node.Step(time.Since(a.began), event) {
			a.carryOut(ctx, effect)
			if a.fatal != nil {
				return
			}
		}
		a.showPhase()
	}
}

func (a *agent) carryOut(ctx context.Context, effect protocol.Effect) {
	switch e := effect.(type) {
	case protocol.Save:
		a.save(ctx, e.Record)
	case protocol.Apply:
		a.apply(ctx, e)
	case protocol.Start:
		a.startMinIO(e)
	case protocol.Prepare:
		a.prepareMinIO(e)
		a.findPeers(ctx)
		a.watchRequests(ctx, e.ID)
	case protocol.Leave:
		a.command(control.OpLeave, nil)
		a.findPeers(ctx)
		a.watchRequests(ctx, e.ID)
	case protocol.Search:
		a.searchInRound(ctx, e)
	case protocol.Quiesce:
		a.quiesceClients()
	case protocol.Freeze:
		a.command(control.OpFreeze, nil)
	case protocol.Thaw:
		a.command(control.OpThaw, nil)
	case protocol.Stop:
		a.stopMinIO(e)
	case protocol.Release:
		a.tell(control.Command{Op: control.OpRelease, AtOnce: e.AtOnce})
	case protocol.Fetch:
		go a.fetch(ctx)
	case protocol.Write:
		go a.write(ctx, e.Record)
	case protocol.Void:
		go a.void(ctx, e.Stamp)
	case protocol.CheckAbsent:
		go a.checkAbsent(ctx, e)
	case protocol.Send:
		a.send(e)
	}
}

// raise queues an event. It is for the loop's goroutine.
func (a *agent) raise(event protocol.Event) { a.queue = append(a.queue, event) }

// post runs job on the loop's goroutine, unless ctx has ended by then. So work
// that the loop has cancelled can never report back.
func (a *agent) post(ctx context.Context, job func()) {
	select {
	case a.inbox <- func() {
		if ctx.Err() == nil {
			job()
		}
	}:
	case <-ctx.Done():
	}
}

func (a *agent) postEvent(ctx context.Context, event protocol.Event) {
	a.post(ctx, func() { a.raise(event) })
}

// ask returns what query finds on the loop's goroutine, or false if ctx ends first.
func ask[T any](ctx context.Context, a *agent, query func() T) (T, bool) {
	answer := make(chan T, 1)
	a.post(ctx, func() { answer <- query() })
	select {
	case value := <-answer:
		return value, true
	case <-ctx.Done():
		var zero T
		return zero, false
	}
}

func (a *agent) host(pod string) string {
	return names.PodHost(pod, a.Tenant, a.Namespace, a.ClusterDomain)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
