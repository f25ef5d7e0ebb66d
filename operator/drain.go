package operator

import (
	"context"
	"slices"

	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/protocol"
)

// drainPools comes before the proposal, because a running drain holds it back
// and a finished one shortens its pool list.
func (p *pass) drainPools(ctx context.Context) (err error) {
	rec, servers := p.publisher.Record, p.servers()
	drainer := pools.Drainer{Plan: p.plan, Events: p.events, Memory: &p.memory.drains, Now: p.began}
	if servers != nil && p.keepsPoolNames(rec.Pending(), servers.Committed) {
		drainer.Servers = servers
		drainer.Settled = rec.Pending() == nil && p.wanted != nil && p.wanted.Same(servers.Committed.Content)
	}
	p.drains, err = drainer.Step(ctx)
	p.findings = append(p.findings, p.drains.Findings...)
	if p.requeueWithin(p.drains.Poll); err != nil {
		// The stamps may be ahead of the plan.
		p.wanted = nil
		return err
	}
	if !p.drains.Drained {
		return nil
	}
	p.makePlan()
	return p.planGeneration(ctx)
}

// keepsPoolNames reports whether MinIO will know its pools by the same names under pending.
func (p *pass) keepsPoolNames(pending *protocol.Ref, committed protocol.Generation) bool {
	if pending == nil {
		return true
	}
	next := p.publisher.Generation(pending)
	if next == nil {
		return false
	}
	before, after := config.PoolArguments(committed.Content), config.PoolArguments(next.Content)
	return len(after) >= len(before) && slices.Equal(before, after[:len(before)])
}

// servers returns nil unless the committed generation is at hand, verified, and not being stopped.
func (p *pass) servers() *pools.Servers {
	rec := p.publisher.Record
	committed := p.publisher.Generation(rec.Committed)
	if committed == nil || rec.Round != nil || !rec.Verified.Is(rec.Committed) {
		return nil
	}
	return &pools.Servers{Committed: *committed, Pods: p.pods, Dial: func(pod string) (pools.Admin, error) {
		address, serverName := p.pods.Server(pod, p.tenant, p.options.ClusterDomain)
		return p.dial(address, serverName, committed.Content)
	}}
}

func (p *pass) retirePools(ctx context.Context) error {
	return p.plan.Retire(ctx, p.publisher.Record, p.sets, p.events)
}
