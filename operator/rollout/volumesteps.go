package rollout

import (
	"context"
	"time"

	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

// volumePoll is how often MinIO is asked while a replacement waits for it.
const volumePoll = 2 * time.Second

func (r *Roller) store() volumes.Store {
	return volumes.Store{Client: r.Client, Reader: r.Reader, Namespace: r.Tenant.Namespace}
}

// grow raises the requests. It takes them out of the state even if they are refused, so that other work goes on.
func (r *Roller) grow(ctx context.Context, d Decision) error {
	s := &r.state
	refusal, err := r.store().Grow(ctx, d.Volumes)
	if refusal != nil {
		s.Disks.Findings = append(s.Disks.Findings, refusal)
	} else if err == nil {
		s.Disks.Findings = append(s.Disks.Findings, status.Wait(d.Reason, d.Message))
		r.Events.Normal("VolumesGrown", "raised the request of PVC "+volumes.Names(d.Volumes)+" to "+d.Volumes[0].GrowTo.String())
	}
	for i := range s.Disks.Volumes {
		s.Disks.Volumes[i].GrowTo.Reset()
	}
	return err
}

// deleteClaims comes under the lock and before the pod's deletion. The pod keeps
// a deleted PVC alive, so an operator that dies in between loses nothing, and
// the next one repeats the checks.
func (r *Roller) deleteClaims(ctx context.Context, going []volumes.Volume) error {
	for _, v := range going {
		if v.Leaving {
			continue
		}
		if err := r.store().Delete(ctx, v); err != nil {
			return err
		}
		r.Events.Normal("VolumeDeleted", "deleted PVC "+v.Name+" to replace it")
	}
	return nil
}

// changeVolumes takes the steps that leave every pod alone, and returns when to look again.
func (r *Roller) changeVolumes(ctx context.Context, d Decision) (time.Duration, error) {
	switch d.Action {
	case Orphan:
		return volumePoll, r.store().Orphan(ctx, d.Template)
	case Wake:
		return volumePoll, r.store().Wake(ctx, d.Volumes[0])
	case Audit:
		return volumePoll, r.Healer.Audit(ctx, d.Set)
	case Accept:
		err := r.store().MarkHealed(ctx, d.Volumes[0])
		if err == nil {
			r.Events.Normal("VolumeHealed", d.Message)
		}
		return volumePoll, err
	}
	switch {
	case d.Template.Young:
		return drivePoll, nil
	case len(d.Volumes) == 0:
		return 0, nil
	case d.Stalled || d.Check == "NotPaused" || d.Check == "NoDrain" || (d.Volumes[0].Unproven && d.Volumes[0].Age > bindPatience):
		return healingPoll, nil
	}
	return volumePoll, nil
}
