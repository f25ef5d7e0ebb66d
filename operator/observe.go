package operator

import (
	"cmp"
	"context"

	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// observe reads the tenant's pods and StatefulSets, and goes no further while any is minio/operator's.
func (p *pass) observe(ctx context.Context) (err error) {
	if p.sets, p.pods, err = status.ReadPools(ctx, p.client, p.tenant); err != nil {
		return err
	}
	return p.adopt(ctx)
}

func (p *pass) newPublisher() *publish.Publisher {
	return &publish.Publisher{
		Client: p.client, Reader: p.reader, Events: p.events, Tenant: p.tenant, Pods: p.pods, Memory: &p.memory.publish, Now: p.began,
	}
}

// loadState reads the record, the generation Secret and the stamps, and replaces what is lost.
func (p *pass) loadState(ctx context.Context) (err error) {
	p.publisher = p.newPublisher()
	if err := p.publisher.LoadRecord(ctx); err != nil {
		return err
	}
	if err := p.publisher.LoadSecret(ctx); err != nil {
		return err
	}
	p.ledger, err = pools.ReadLedger(ctx, p.reader, p.client, p.tenant)
	return err
}

// inUse is the generation that the servers run, or nil before the first.
func (p *pass) inUse() *protocol.Generation {
	return cmp.Or(p.publisher.Generation(p.publisher.Record.Committed), p.publisher.Running())
}
