package operator

import (
	"context"

	"lockstep.local/lockstep/operator/changes"
	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/health"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/status"
)

// keepStopped is act for a tenant whose stop has begun. It keeps all that is not a pod, and leaves other edits to the start.
func (r *Reconciler) keepStopped(ctx context.Context, st stored, want desired.State, ledger *changes.Ledger, m *memory, report *status.Report) {
	m.drains.Stop()
	if want.Objects != nil {
		want.Objects.Sets = nil
	}
	s := st.publisher.Snapshot
	_, faults := r.applier.Objects(ctx, s.Tenant, want.Objects)
	report.Note(ctx, faults...)
	// An edit that the start would refuse is better known now.
	if want.Objection != nil && want.Objection.Stalled {
		report.Add(want.Objection)
	}
	stopper := rollout.Stopper{Client: r.client, Publisher: st.publisher, Report: report}
	if report.Note(ctx, stopper.Step(ctx, facts(st, want, pools.Result{}, nil))); report.Outdated {
		return
	}
	st.publisher.Deliver(ctx, report)
	s = st.publisher.Snapshot
	report.Note(ctx, health.Checker{Memory: &m.health}.Check(ctx, s, report), ledger.Conclude(ctx, s, changes.WorkOf(s, want)))
	report.Describe(s, want.Plan.Describe(nil, s.Sets), true)
}
