package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// resolveInput reads everything that the spec points to.
func (p *pass) resolveInput(ctx context.Context) error {
	p.makePlan()
	if err := render.Validate(p.tenant); err != nil {
		return status.Stall(status.InvalidSpec, err.Error())
	}
	p.renderable = true
	// Bad settings must not keep a certificate from being renewed.
	if env, err := config.Resolve(ctx, p.reader, p.tenant); err != nil {
		p.note(ctx, err)
	} else {
		p.env = env
	}
	bundle, err := p.issuer.Bundle(ctx, p.tenant, p.plan.List(pools.Member, pools.Joining).Members())
	if err != nil {
		return err
	}
	p.tenant.Status.Certificates = bundle.Status
	if err := p.addKES(ctx, &bundle); err != nil {
		return err
	}
	if !p.awaitsKES() {
		p.bundle = &bundle
	}
	if !bundle.RenewAt.IsZero() {
		p.requeueWithin(bundle.RenewAt.Sub(p.began))
	}
	return p.publisher.RenewLeaves(ctx, bundle.CAs, bundle.Leaves)
}

func (p *pass) makePlan() {
	var running protocol.Pools
	if g := p.publisher.Running(); g != nil {
		running = g.Pools
	}
	p.plan = pools.NewPlan(p.tenant, p.publisher.Record, running, p.ledger, p.pods)
}

// planGeneration works out the content that the tenant should run.
func (p *pass) planGeneration(ctx context.Context) error {
	p.wanted, p.layout = nil, pools.Layout{}
	if p.env == nil || p.bundle == nil || p.plan.Reshaped() {
		return nil
	}
	erasure, err := minio.ParseErasure(p.env.Get)
	if err != nil {
		return status.Stall(status.InvalidConfiguration, err.Error())
	}
	layout, refusal := p.plan.Layout(erasure)
	if refusal != nil {
		return refusal
	}
	in := config.Inputs{
		Env: p.env, ClusterDomain: p.options.ClusterDomain, Image: p.wantedImage(), PinnedParity: layout.PinnedParity,
		TLS: p.bundle.TLS, CAs: p.bundle.CAs, Leaves: p.bundle.Leaves,
	}
	// A trial with every pool, so that no pod is made for a generation that cannot be built.
	if in.Pools = slices.Concat(layout.Members, layout.Joining); len(in.Pools) == 0 {
		return nil
	}
	if _, err := config.Build(p.tenant, in); err != nil {
		return err
	}
	p.layout = layout
	if in.Pools, err = p.plan.Admit(ctx, layout, p.pods); err != nil || len(in.Pools) == 0 {
		return err
	}
	content, err := config.Build(p.tenant, in)
	if err == nil {
		p.wanted = new(certs.TrustBoth(content, p.inUse()))
	}
	return err
}

// propose publishes the wanted content and the holds.
func (p *pass) propose(ctx context.Context) error {
	wish := publish.Wish{
		Members: p.plan.List(pools.Member), Hold: cmp.Or(p.drains.Hold, p.images.Hold, p.edits.hold, p.kesHold()),
		Allows: func(c protocol.Content) bool { return p.allows(ctx, c) },
	}
	if p.edits.judged {
		wish.Content = p.wanted
	}
	delay, err := p.publisher.Propose(ctx, wish)
	if err != nil {
		return err
	}
	if p.requeueWithin(delay.For); delay.Why != nil && !slices.Contains(p.findings, delay.Why) {
		p.findings = append(p.findings, delay.Why)
	}
	if ref := p.publisher.Record.Committed; ref != nil && p.publisher.Generation(ref) == nil {
		p.findings = append(p.findings, status.Wait(status.GenerationLost, fmt.Sprintf(
			"Secret %s has lost generation %d; running servers keep it, but a new pod cannot start MinIO until the next generation is committed",
			names.GenerationSecret(p.tenant.Name), ref.Number)))
	}
	return p.publisher.Prune(ctx)
}

func (p *pass) nudge(ctx context.Context) error {
	next, err := p.publisher.Nudge(ctx)
	p.requeueWithin(next)
	return err
}
