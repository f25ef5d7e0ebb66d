package operator

import (
	"cmp"
	"context"
	"slices"

	"lockstep.local/lockstep/operator/addons"
	"lockstep.local/lockstep/operator/changes"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/heal"
	"lockstep.local/lockstep/operator/health"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/stored"
	"lockstep.local/lockstep/protocol"
)

// act takes the tenant a step towards want. A step that fails does not stop the later ones.
func (r *Reconciler) act(ctx context.Context, st stored.State, in desired.Inputs, want desired.State, m *memory, report *status.Report) {
	s := st.Publisher.Snapshot
	tracker := &changes.Tracker{Snapshot: s, Client: r.client, Reader: r.reader, Report: report, Wanted: want.Content}
	tracker.Load(ctx, in, st.Stamps.Claims())
	// The history comes first, so that an operator that dies leaves no restart out of it.
	report.Note(ctx, tracker.Note(ctx, changes.WorkOf(s, want)))
	if report.Outdated {
		return
	}
	if rollout.Stopping(s) {
		r.keepStopped(ctx, st, want, tracker, m, report)
		return
	}
	hold := tracker.Hold()

	// Nothing is proposed that the PVCs could not tell of after the loss of the record.
	err := cmp.Or(want.Plan.Stamp(ctx, want.Admitted), st.Reviewer.Store(ctx, r.client))
	report.Note(ctx, err)
	if err != nil {
		want.Content = nil
	}

	healer, err := r.heal(ctx, s, m, report)
	report.Note(ctx, err)
	if report.Outdated {
		return
	}

	// A running drain blocks the proposal, and one that has finished changes the plan.
	drains, err := r.drain(ctx, st, want, healer, hold, m, report)
	report.Note(ctx, err)
	if err != nil {
		want.Content = nil // The stamps may be ahead of the plan.
	}
	report.Outdated = report.Outdated || (drains.Restamped && err == nil)
	if report.Outdated {
		return
	}

	report.Add(want.Images.Blocked, want.Objection)
	report.Note(ctx, children.AddEphemerals(ctx, r.client, s.Pods, want.Images.Exporters))
	applied, faults := r.applier.Objects(ctx, s.Tenant, want.Objects)
	stopper := rollout.Stopper{Client: r.client, Publisher: st.Publisher, Report: report}
	report.Note(ctx, append(faults, stopper.Start(ctx, applied))...)
	if report.Outdated {
		return
	}
	if s.Tenant.Spec.Stopped {
		begun, err := stopper.Begin(ctx, st.Facts(want, drains, hold))
		report.Note(ctx, err)
		report.Outdated = report.Outdated || (begun && err == nil)
		if report.Outdated {
			return
		}
	}

	st.Publisher.Publish(ctx, report, publish.Proposal{
		Content: want.Content, Members: want.Plan.List(pools.Member), Held: hold != nil, WindowEnd: tracker.WindowEnd(),
		Blocked: cmp.Or(drains.Blocked, want.Images.Blocked, want.Objection, want.AwaitsKES),
		Allows:  func(c protocol.Content) bool { return st.Reviewer.Allows(ctx, c, want.Plan.List(pools.Member)) },
	})
	if report.Outdated {
		return
	}
	s = st.Publisher.Snapshot
	report.Note(ctx, want.Plan.Retire(ctx, s.Record, s.Sets, report.Events), st.Publisher.ApplyMetadata(ctx, r.applier))

	checker := health.Checker{Servers: r.servers.Verified(s), Healer: healer, Interval: r.options.HealthInterval, Memory: &m.health}
	report.Note(ctx, checker.Check(ctx, s, report))
	if report.Outdated {
		return
	}

	// Pods come last, so that a generation that this pass has proposed goes first.
	roller := rollout.Roller{
		Client: r.client, Reader: r.reader, Applier: r.applier, Publisher: st.Publisher, Healer: healer, Report: report, Tenant: s.Tenant,
		Known: st.Facts(want, drains, hold), Pools: want.Plan.Volumes(), Applied: applied, DrivesUnwell: m.health.DrivesUnwell, Memory: &m.rollout, Now: s.Now,
	}
	err = roller.Roll(ctx)
	report.Note(ctx, err)
	if report.Outdated {
		return
	}

	s = st.Publisher.Snapshot
	report.Findings = slices.Concat(want.Plan.Findings, report.Findings, status.Barrier(s.Record, s.Pods))
	healer.Describe()
	work := changes.WorkOf(s, want)
	if err == nil {
		work.Pods, work.Volumes = roller.Left()
		report.Note(ctx, tracker.Conclude(ctx, s, work))
	}
	report.Describe(s, want.Plan.Describe(drains.Status, s.Sets), want.RunsIn(s) && len(want.Plan.With(pools.Joining, pools.Leaving)) == 0)
	report.Status.Warnings = append(st.Reviewer.Warnings(), report.Status.Warnings...)

	// The add-ons come after all else, so that they hold nothing up, and their findings follow what may have caused them.
	extras := addons.Keeper{
		Snapshot: s, Client: r.client, Reader: r.reader, Applier: r.applier, Servers: r.servers.Verified(s), Wanted: want.Content, KES: in.KES.Err,
		Inputs: report.Status.Inputs, Draining: drains.Blocked != nil || work.Leaving != nil,
		ClusterDomain: r.options.ClusterDomain, MonitorLabels: r.options.MonitorLabels, Clock: r.now, Memory: &m.addons, Report: report,
	}
	extras.Keep(ctx)
}

// heal comes before every step that may wait for it. The Healer is nil while MinIO cannot be asked.
func (r *Reconciler) heal(ctx context.Context, s snapshot.Snapshot, m *memory, report *status.Report) (*heal.Healer, error) {
	running := r.servers.Committed(s)
	if running == nil {
		return nil, nil
	}
	healer := &heal.Healer{Client: r.client, Reader: r.reader, Report: report, Tenant: s.Tenant, Record: s.Record, Servers: running, Memory: &m.heal, Now: s.Now}
	if err := healer.Step(ctx); err != nil {
		return nil, err
	}
	return healer, nil
}

func (r *Reconciler) drain(ctx context.Context, st stored.State, want desired.State, healer *heal.Healer, hold *status.Finding, m *memory, report *status.Report) (pools.Result, error) {
	s := st.Publisher.Snapshot
	drainer := pools.Drainer{Plan: want.Plan, Report: report, Memory: &m.drains, Wake: r.waker.For(s.Tenant), Now: s.Now, Facts: st.Facts(want, pools.Result{}, hold)}
	if running := r.servers.Verified(s); running != nil && healer != nil && pools.KeepNames(s) {
		drainer.Servers, drainer.Healer = running, healer
		drainer.Settled = s.Record.Pending() == nil && want.RunsIn(s)
	}
	return drainer.Step(ctx)
}
