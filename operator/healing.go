package operator

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"

	"lockstep.local/lockstep/operator/heal"
	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
)

// reach returns nil unless the committed generation is at hand, and not being stopped.
func (p *pass) reach() *servers.Servers {
	rec := p.publisher.Record
	committed := p.publisher.Generation(rec.Committed)
	if committed == nil || rec.Round != nil {
		return nil
	}
	return servers.Access{Dial: p.dial, ClusterDomain: p.options.ClusterDomain}.To(p.tenant, *committed, p.pods)
}

// servers is reach for a generation that is verified.
func (p *pass) servers() *servers.Servers {
	if rec := p.publisher.Record; !rec.Verified.Is(rec.Committed) {
		return nil
	}
	return p.reach()
}

// healMissedWrites comes before every step that may wait for it.
func (p *pass) healMissedWrites(ctx context.Context) error {
	running := p.reach()
	if running == nil {
		return nil
	}
	healer := &heal.Healer{
		Client: p.client, Reader: p.reader, Events: p.events, Tenant: p.tenant, Record: p.publisher.Record, Servers: running,
		Serves: func(pods status.Pods, name string) bool { return pods.Serves(name, running.Generation.Number) },
		Memory: &p.memory.heal, Now: p.began,
	}
	if err := healer.Step(ctx); err != nil {
		return err
	}
	p.healer = healer
	return nil
}

// reportHealing leaves out a wait while the tenant has another, which is mostly its cause or its consequence.
func (p *pass) reportHealing() {
	if p.healer == nil {
		return
	}
	p.requeueWithin(p.healer.Poll)
	others := len(p.findings) > 0
	for _, finding := range p.healer.Findings() {
		if finding.Stalled || !others {
			p.findings = append(p.findings, finding)
		}
	}
}

// facts returns what the safety checks may know before any of them has asked MinIO.
func (p *pass) facts() safety.Facts {
	var sets []appsv1.StatefulSet
	for _, set := range p.sets {
		sets = append(sets, *set)
	}
	rec := p.publisher.Record
	f := safety.Facts{Record: rec, Paused: p.tenant.Paused(), Pods: rollout.ObservePods(rec, sets, p.pods, p.began), Draining: p.drains.Hold != nil}
	f.KeyFileChanged = p.edits.keyFileChanged
	f.Renew = p.drains.Renew
	if p.wanted != nil {
		f.ComingImage = p.images.Coming
	}
	if committed := p.publisher.Generation(rec.Committed); committed != nil {
		f.KeysMissing = p.kesMissing(committed.Content)
	}
	return f
}
