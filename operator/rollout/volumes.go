package rollout

import (
	"fmt"
	"slices"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

func growVolumes(s State) (Decision, bool) {
	small := s.Disks.Where(func(v volumes.Volume) bool { return !v.GrowTo.IsZero() })
	if len(small) == 0 {
		return Decision{}, false
	}
	d := Decision{Action: Grow, Volumes: small, Reason: status.GrowingVolumes, Message: "growing PVC " + volumes.Names(small)}
	return d.behind(s, "growing PVC "+volumes.Names(small), []check{{name: "NotPaused", objection: notPaused}}), true
}

// A StatefulSet that is made again forgets a `kubectl rollout restart`, so that
// ends first, unless a replacement needs the template.
func renewClaimTemplate(s State) (Decision, bool) {
	for _, t := range s.Disks.Templates {
		if t.Restarting && len(s.Disks.Where(func(v volumes.Volume) bool { return v.Due && v.StatefulSet == t.Name })) == 0 {
			continue
		}
		d := Decision{Action: Orphan, Template: t, Reason: status.UpdatingClaimTemplate,
			Message: "making StatefulSet " + t.Name + " again with its new claim template; its pods keep running"}
		return d.behind(s, "the claim template of StatefulSet "+t.Name, []check{
			{name: "NotPaused", objection: notPaused},
			{name: "StatefulSetSettled", objection: func(State, Pod) string {
				return when(t.Young, "it is too new for its pods to be sure to outlive it")
			}},
		}), true
	}
	return Decision{}, false
}

// restoreClaim gets a lost PVC made again, which the StatefulSet's controller
// does for certain only when it makes the pod.
func restoreClaim(s State) (Decision, bool) {
	for _, v := range s.Disks.Where(func(v volumes.Volume) bool { return v.UID == "" }) {
		switch pod := s.pod(v.Pod); {
		case v.Wake != "":
			return Decision{Action: Wake, Volumes: []volumes.Volume{v}, Reason: status.ReplacingVolumes,
				Message: "waiting for StatefulSet " + v.StatefulSet + " to make PVC " + v.Name + " and its pod"}, true
		case pod.present() && pod.Fault != "" && noVolumeLeaving(s, pod) == "":
			d := Decision{Action: Replace, Pod: pod, Reason: status.ReplacingVolumes, Message: "replacing pod " + pod.Name + ", which has lost PVC " + v.Name}
			return d.behind(s, "pod "+pod.Name+", which has lost PVC "+v.Name+",", recordChecks), true
		}
	}
	return Decision{}, false
}

// replaceUnbound needs no evidence: a claim that never had a volume holds no data.
func replaceUnbound(s State) (Decision, bool) {
	for _, v := range s.Disks.Where(func(v volumes.Volume) bool { return v.Due && !v.Bound }) {
		if pod := s.pod(v.Pod); pod.present() && !v.Successor.IsZero() {
			going := s.Disks.Where(func(o volumes.Volume) bool { return o.Pod == v.Pod && o.Due && !o.Bound })
			return replacement(pod, going).behind(s, "PVC "+volumes.Names(going), repairChecks), true
		}
	}
	return Decision{}, false
}

// replaceFailed takes the volumes that no later step can wait for: those that
// keep the tenant from being whole, and those whose PVC is deleted already.
func replaceFailed(s State) (Decision, bool) {
	candidates := s.Disks.Where(func(v volumes.Volume) bool { return v.Member && (v.Due || v.Leaving) && s.pod(v.Pod).present() })
	if len(candidates) > 0 && s.Evidence == nil {
		return Decision{Action: AskVolumes}, true
	}
	for _, v := range candidates {
		pod, going := s.pod(v.Pod), s.goingWith(v)
		// Consent for a whole pool is no reason to think that a pod is down for its volumes.
		failed := (pod.Serving && !s.Evidence.Drives[v.Slot].Whole()) || (!pod.Ready && (v.Leaving || (v.Stranded && (v.Asked || v.Unproven))))
		switch {
		case s.Evidence.Silent != "" || len(s.unprovenBut(going)) > 0:
			// The later steps say what is missing, and may bring it about.
		case failed:
			return s.replaceVolumes(pod, going, failedDriveChecks), true
		case v.Leaving:
			return s.replaceVolumes(pod, going, wholeDriveChecks), true
		}
	}
	return Decision{}, false
}

func replaceWhole(s State) (Decision, bool) {
	due := s.Disks.Where(func(v volumes.Volume) bool { return v.Member && (v.Due || v.Leaving) })
	if len(due) == 0 {
		return Decision{}, false
	}
	return s.replaceVolumes(s.pod(due[0].Pod), s.goingWith(due[0]), wholeDriveChecks), true
}

// goingWith returns the volumes to replace along with v. That is v alone, with
// two exceptions. A deleted PVC goes with its pod whatever we choose. And a
// stranded pod may need all its annotated volumes replaced before it can heal any.
func (s State) goingWith(v volumes.Volume) []volumes.Volume {
	ofPod := func(matches func(volumes.Volume) bool) []volumes.Volume {
		return s.Disks.Where(func(o volumes.Volume) bool { return o.Pod == v.Pod && matches(o) })
	}
	together := v.Stranded && len(ofPod(func(o volumes.Volume) bool { return o.Unproven && !o.Leaving })) == 0
	leaving := len(ofPod(func(o volumes.Volume) bool { return o.Leaving })) > 0
	return ofPod(func(o volumes.Volume) bool {
		return o.Leaving || (together && o.Asked) || (!leaving && o.Name == v.Name)
	})
}

func (s State) unprovenBut(going []volumes.Volume) []volumes.Volume {
	return s.Disks.Where(func(v volumes.Volume) bool { return v.Unproven && !contains(going, v) })
}

func contains(list []volumes.Volume, v volumes.Volume) bool {
	return slices.ContainsFunc(list, func(o volumes.Volume) bool { return o.Name == v.Name })
}

func replacement(pod Pod, going []volumes.Volume) Decision {
	return Decision{Action: Replace, Pod: pod, Volumes: going, Reason: status.ReplacingVolumes, Message: "replacing PVC " + volumes.Names(going)}
}

// replaceVolumes puts the refusals first, since no wait would end them, and the audit last, since it costs most.
func (s State) replaceVolumes(pod Pod, going []volumes.Volume, podChecks []check) Decision {
	d, subject := replacement(pod, going), "PVC "+volumes.Names(going)
	if why := layoutCanRebuild(s, going); why != "" {
		return d.refused(subject, "LayoutCanRebuild", why)
	}
	if d = d.behind(s, subject, podChecks); d.Action != Replace {
		return d.remarking(s)
	}
	if s.Evidence == nil {
		return Decision{Action: AskVolumes}
	}
	if s.Evidence.LockedOut {
		return d.refused(subject, "MinIOAnswers", s.Evidence.Silent)
	}
	for _, check := range volumeChecks {
		if why := check.objection(s, going); why != "" {
			return d.held(subject, check.name, why).remarking(s)
		}
	}
	return s.afterAudits(d, subject).remarking(s)
}

func (s State) afterAudits(d Decision, subject string) Decision {
	for _, v := range d.Volumes {
		verdict, found := s.Evidence.Audits[v.Slot.Set]
		for _, check := range auditChecks {
			if why := check.objection(s, d.Volumes, v, verdict.Audit); found && why != "" {
				return d.refused(subject, check.name, why).auditing(v.Slot.Set, verdict.Rested)
			}
		}
		if !verdict.Fresh {
			return d.held(subject, "RestCanRebuild", s.auditRemark("MinIO is checking and mending every object of its erasure set")).auditing(v.Slot.Set, true)
		}
	}
	return d
}

func (s State) auditRemark(text string) string {
	return text + when(s.Evidence.Auditing != "", " ("+s.Evidence.Auditing+")")
}

func (d Decision) refused(subject, check, why string) Decision {
	d = d.held(subject, check, why)
	d.Reason, d.Stalled, d.Message = status.ReplacementRefused, true, fmt.Sprintf("%s is not replaced, refused by check %s: %s", subject, check, why)
	return d
}

// auditing turns a wait into a call for an audit of the erasure set, if one is due.
func (d Decision) auditing(set minio.Set, due bool) Decision {
	if due {
		d.Action, d.Set = Audit, set
	}
	return d
}

// remarking counts what is left, and warns of a pause that no order can avoid.
func (d Decision) remarking(s State) Decision {
	left := len(s.Disks.Where(func(v volumes.Volume) bool { return v.Due }))
	if !d.Stalled && left > 0 {
		pauses := !s.pools().KeepWriteQuorum([]string{d.Pod.Name})
		d.Message += fmt.Sprintf(" (%d of %d volumes are to be replaced%s)", left, len(s.Disks.Volumes),
			when(pauses, "; the tenant has no write quorum without this pod, so it will pause"))
	}
	return d
}
