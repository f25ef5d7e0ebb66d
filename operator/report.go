package operator

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// writeStatus writes the status if it changed. complete is false if a vital
// step failed, and then only the conditions are touched.
func (p *pass) writeStatus(ctx context.Context, before v2.TenantStatus, complete bool) error {
	s := &p.tenant.Status
	if complete {
		p.findings = slices.Concat(p.plan.Findings, p.findings, status.Barrier(p.publisher.Record, p.pods))
		p.reportHealing()
		p.describe()
		p.findings = append(p.findings, p.featureFindings...)
	}
	// minio/operator may still keep the other fields.
	if !slices.ContainsFunc(p.findings, func(f *status.Finding) bool { return f.Reason == status.NotAdopted }) {
		s.CurrentState, s.SyncVersion = status.CurrentState(p.findings), v2.SyncVersion
	}
	status.SetConditions(p.tenant, p.findings)
	if equality.Semantic.DeepEqual(before, *s) {
		return nil
	}
	if err := p.client.Status().Update(ctx, p.tenant, client.FieldOwner(names.FieldManager)); err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	status.Announce(p.events, before, p.tenant.Status)
	return nil
}

func (p *pass) describe() {
	s, rec := &p.tenant.Status, p.publisher.Record
	number := func(ref *protocol.Ref) int64 {
		if ref == nil {
			return 0
		}
		return int64(ref.Number)
	}
	s.Config = v2.ConfigStatus{Proposed: number(rec.Proposed), Committed: number(rec.Committed), Verified: number(rec.Verified)}
	if rec.Proposed != nil {
		s.Config.ProposedID = string(rec.Proposed.ID)
	}
	s.Pools = p.plan.Describe(p.drains.Status, p.pods, func(name string) bool { return p.sets[name] != nil })
	s.AvailableReplicas = 0
	for _, pool := range s.Pools {
		s.AvailableReplicas += pool.ReadyServers
	}
	p.describeIdleFields()

	// Whatever the steps said, Ready needs the wanted content to be the committed one.
	committed := p.publisher.Generation(rec.Committed)
	inEffect := committed != nil && p.wanted != nil && p.wanted.Same(committed.Content) && len(p.plan.With(pools.Joining, pools.Leaving)) == 0
	if !inEffect && len(p.findings) == 0 {
		p.findings = append(p.findings, status.Wait(status.Settling, "the spec is not yet in effect"))
		p.requeueWithin(errorRetry)
	}
}

func (p *pass) describeIdleFields() {
	p.warnOfRemovedFields()
	p.tenant.Status.NotInEffect = slices.Concat(status.Idle(p.tenant), render.NotInEffect(p.tenant))
}

// warnOfRemovedFields leaves an Event when the spec gains a field that minio/operator dropped without a successor.
func (p *pass) warnOfRemovedFields() {
	removed := slices.DeleteFunc(status.Removed(p.tenant), func(field string) bool { return slices.Contains(p.tenant.Status.NotInEffect, field) })
	if len(removed) > 0 {
		p.events.Warning("RemovedField", "minio/operator removed "+status.List(removed)+", which has no effect and can be deleted")
	}
}
