package operator

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/protocol"
)

// drainPools comes before the proposal, because a running drain holds it back
// and a finished one shortens its pool list.
func (p *pass) drainPools(ctx context.Context) (err error) {
	rec, servers := p.publisher.Record, p.servers()
	drainer := pools.Drainer{Plan: p.plan, Events: p.events, Memory: &p.memory.drains, Wake: p.waker(), Now: p.began}
	if servers != nil && p.healer != nil && p.keepsPoolNames(rec.Pending(), servers.Generation) {
		drainer.Servers, drainer.Healer, drainer.Facts = servers, p.healer, p.facts()
		drainer.Settled = rec.Pending() == nil && p.wanted != nil && p.wanted.Same(servers.Generation.Content)
	}
	p.drains, err = drainer.Step(ctx)
	p.findings = append(p.findings, p.drains.Findings...)
	if p.requeueWithin(p.drains.Poll); err != nil {
		// The stamps may be ahead of the plan.
		p.wanted = nil
		return err
	}
	if !p.drains.Restamped {
		return nil
	}
	p.makePlan()
	return p.planGeneration(ctx)
}

// pendingWakes is ample, as the controller takes each at once. One that is dropped waits for the next poll.
const pendingWakes = 256

// waker returns a function that any goroutine may call to bring about a pass.
func (p *pass) waker() func() {
	wakes, tenant := p.wakes, &v2.Tenant{ObjectMeta: metav1.ObjectMeta{Namespace: p.tenant.Namespace, Name: p.tenant.Name}}
	return func() {
		select {
		case wakes <- event.GenericEvent{Object: tenant}:
		default:
		}
	}
}

// stop ends the work that goes on between passes.
func (m *memory) stop() {
	if m != nil {
		m.drains.Stop()
	}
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

func (p *pass) retirePools(ctx context.Context) error {
	return p.plan.Retire(ctx, p.publisher.Record, p.sets, p.events)
}
