package preview

import (
	"maps"
	"slices"

	"lockstep.local/lockstep/operator/changes"
	"lockstep.local/lockstep/operator/status"
)

func (f *forecast) stopOrStart(before *decision) {
	switch {
	case f.Tenant.Spec.Stopped:
		f.add(Stop, "all servers stop together, and these pods go; PVCs, Services and certificates stay", slices.Sorted(maps.Keys(f.Pods)))
		if slices.ContainsFunc(f.Effects, func(e Effect) bool { return e.Kind != Stop && e.Kind != Refusal }) {
			f.Notes = append(f.Notes, "spec.stopped is set, so all that needs MinIO waits for the start")
		}
	case before.Tenant.Spec.Stopped:
		f.add(Start, "these StatefulSets get their pods back", slices.Sorted(maps.Keys(f.Sets)))
	}
}

// holds says what the disruptions would wait for.
func (f *forecast) holds() {
	schedule, err := changes.ScheduleOf(f.Tenant.Windows(), f.Now)
	if refusal := status.FindingOf(err); refusal != nil {
		f.Effects = slices.Insert(f.Effects, 0, Effect{Kind: Refusal, Reason: refusal.Reason, Message: refusal.Message})
	}
	if !slices.ContainsFunc(f.Effects, func(e Effect) bool {
		return slices.Contains([]EffectKind{Pause, AddPool, Drain, Roll, ReplaceVolumes, Stop}, e.Kind)
	}) {
		return
	}
	if f.Tenant.Paused() {
		f.Notes = append(f.Notes, "the tenant is paused, so restarts, rolls and drains wait until it is resumed")
	}
	switch {
	case f.committed == nil:
	case f.Tenant.ManualRestart():
		f.Notes = append(f.Notes, "restart.policy is Manual, so all that disrupts waits for approval")
	case !schedule.Open && !schedule.Next.IsZero():
		f.Notes = append(f.Notes, "all that disrupts waits for the window at "+schedule.Next.Format(changes.TimeLayout))
	}
}
