package operator

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/status"
)

// replacePods comes last, because it writes the record behind the publisher's back.
func (p *pass) replacePods(ctx context.Context) error {
	rec := p.publisher.Record
	roller := rollout.Roller{Client: p.client, Reader: p.reader, Applier: p.applier, ClusterDomain: p.options.ClusterDomain, Draining: p.drains.Hold != nil}
	roller.Settling = p.memory.settling
	if p.wanted != nil {
		roller.ComingImage = p.images.Coming
	}
	roller.Dial, roller.Disks = p.dialDrives, p.disks()
	committed := p.publisher.Generation(rec.Committed)
	if committed != nil {
		roller.KeysMissing = p.kesMissing(committed.Content)
	}
	progress, err := roller.Step(ctx, p.tenant, rec, committed)
	p.findings = append(p.findings, progress.Findings...)
	if progress.Deleted != "" && !progress.ForVolumes {
		p.events.Normal("PodReplaced", "deleted pod "+progress.Deleted+", whose template is outdated")
	}
	if err == nil {
		p.memory.settling = progress.Settling
		p.showEvictions(progress.EvictionsHeld)
	}
	if p.requeueWithin(progress.RequeueAfter); err != nil || progress.Done {
		return err
	}
	return &status.Finding{Reason: progress.Reason, Message: progress.Message, Stalled: progress.Stalled}
}

// showEvictions tells whoever drains a node what the drain waits for.
func (p *pass) showEvictions(held string) {
	conditions := &p.tenant.Status.Conditions
	if held == "" {
		meta.RemoveStatusCondition(conditions, v2.ConditionEvictionsHeld)
		return
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: v2.ConditionEvictionsHeld, Status: metav1.ConditionTrue, ObservedGeneration: p.tenant.Generation,
		Reason: "PoolNotWhole", Message: held,
	})
}
