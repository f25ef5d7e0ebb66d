package rollout

import (
	"fmt"
	"slices"
	"time"

	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

const (
	bindPatience = 5 * time.Minute
	// MinIO looks for new drives every 10 s.
	formatPatience = 90 * time.Second
	// MinIO saves a heal's progress every minute, but only between objects.
	healPatience = 10 * time.Minute
)

// proveHealed follows a new volume until there is evidence that it holds its share of every object.
func proveHealed(s State) (Decision, bool) {
	unproven := s.unprovenBut(nil)
	if len(unproven) == 0 {
		return Decision{}, false
	}
	// One that is stuck must not keep another from being proven.
	var first Decision
	for i, v := range unproven {
		d := s.prove(v)
		if i == 0 || d.Action != Wait {
			first = d
		}
		if d.Action != Wait {
			break
		}
	}
	if due := s.Disks.Where(func(v volumes.Volume) bool { return v.Due && !v.Unproven }); len(due) > 0 && first.Action != Accept {
		first.Check = "LastVolumeHealed"
		first.Message += fmt.Sprintf("; PVC %s is next, held by check %s (%d of %d volumes are to be replaced)", due[0].Name, first.Check, len(due), len(s.Disks.Volumes))
	} else if i := slices.IndexFunc(s.Pods, func(p safety.Pod) bool { return p.Outdated && p.Ready }); i >= 0 && first.Action != Accept {
		first.Check = "LastVolumeHealed"
		first.Message += fmt.Sprintf("; pod %s is next, held by check %s", s.Pods[i].Name, first.Check)
	}
	return first, true
}

func (s State) prove(v volumes.Volume) Decision {
	wait := func(stalled bool, format string, args ...any) Decision {
		d := Decision{Action: Wait, Volumes: []volumes.Volume{v}, Reason: status.Healing, Message: "PVC " + v.Name + " " + fmt.Sprintf(format, args...)}
		d.Stalled = stalled
		if stalled {
			d.Reason = status.HealStalled
		}
		return d
	}
	switch away := s.Absence([]string{v.Pod}); {
	case v.UID == "":
		return wait(false, "is gone, and StatefulSet %s is to make a new one", v.StatefulSet)
	case v.Leaving:
		return wait(false, "is deleted and has yet to vanish; its finalizers are %s", status.List(v.Finalizers))
	case !v.Bound:
		return wait(v.Age >= bindPatience, "is new and not bound to a volume; its events say why")
	case away != "":
		return wait(false, "is new, and cannot heal while %s", away)
	}
	switch known := s.DrivesKnown(); known.Verdict {
	case safety.Yes:
	case safety.Unsurveyed:
		return Decision{Action: Survey}
	case safety.Refused:
		return wait(true, "is new, but %s; remove its annotation %s once you have seen it heal", known.Why, volumes.HealingAnnotation)
	default:
		return wait(false, "is new, and %s", known.Why)
	}

	drive, quiet, unseen := s.Survey.Drives[v.Slot], s.Quiet[v.Slot], s.Survey.Unseen(s.Survey.Online())
	audit, lacking := s.Audits[v.Slot.Set], int64(0)
	if audit.Found != nil {
		lacking = audit.Found.Lacking(v.Slot.Position)
	}
	switch {
	case !drive.Online && quiet >= formatPatience:
		return wait(true, "has not begun to heal: its drive stays %s; see the log of pod %s", safety.Condition(drive), v.Pod)
	case !drive.Online:
		return wait(false, "has not begun to heal: its drive is %s", safety.Condition(drive))
	case drive.Healing:
		progress := fmt.Sprintf("%d%s objects done, %d failed", drive.Heal.Done, when(drive.Heal.Total > 0, fmt.Sprint(" of about ", drive.Heal.Total)), drive.Heal.Failed)
		if quiet >= healPatience {
			return wait(true, "has stopped healing with %s; see the log of pod %s", progress, v.Pod)
		}
		return wait(false, "is healing: %s", progress)
	case unseen != "":
		return wait(false, "still misses writes: %s", unseen)
	case v.Stamp == "":
		return wait(false, "waits for its pool's stamp, which needs a valid spec")
	case lacking > 0:
		return wait(true, "cannot be shown to hold %d object versions; `mc admin heal -r` lists those that are damaged", lacking).auditing(v.Slot.Set, audit.Rested)
	case !audit.Fresh:
		return wait(false, "%s", audit.Remark("is filled, and MinIO is checking that it holds every object")).auditing(v.Slot.Set, true)
	}
	d := wait(false, "has healed")
	d.Action = Accept
	return d
}
