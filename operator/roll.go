package operator

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/rollout"
)

// replacePods comes last, so that a generation that this pass has proposed goes first.
func (p *pass) replacePods(ctx context.Context) error {
	roller := rollout.Roller{
		Client: p.client, Reader: p.reader, Applier: p.applier, Publisher: p.publisher, Healer: p.healer, Events: p.events, Tenant: p.tenant,
		Known: p.facts(), Pools: p.plan.Volumes(), Applied: p.applied, DrivesUnwell: p.memory.health.drivesUnwell, Memory: &p.memory.rollout, Now: p.began,
	}
	progress, err := roller.Step(ctx)
	p.findings = append(p.findings, progress.Findings...)
	p.requeueWithin(progress.RequeueAfter)
	if err != nil {
		return err
	}
	p.showEvictions(progress.EvictionsHeld)
	if progress.Due != nil {
		p.findings = append(p.findings, progress.Due)
	}
	return nil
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
