package agent

import (
	"context"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/agent/gossip"
	"lockstep.local/lockstep/agent/heal"
	"lockstep.local/lockstep/protocol"
)

// startHealer runs beside the loop, and can hold up nothing of it.
func (a *agent) startHealer(ctx context.Context) {
	a.healer = heal.New(heal.Config{
		Pod: a.Pod, API: a.API, Drives: drives.Client(drives.SocketBeside(a.Socket)), Log: a.Log,
		Send: func(pod string, message []byte) bool {
			g, _ := ask(ctx, a, func() *gossip.Gossip { return a.gossip })
			return g != nil && g.SendHeal(pod, message)
		},
	})
	go a.healer.Run(ctx)
}

// tellHealer follows each start of MinIO, before which it may have missed writes.
func (a *agent) tellHealer(gen protocol.Generation) {
	a.healer.Started(heal.Server{Pools: gen.Pools, Dial: func() (heal.Admin, error) { return a.localClient(gen) }})
}
