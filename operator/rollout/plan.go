// Package rollout plans and makes every change that needs new pods or volumes,
// one disruption at a time across a tenant, and keeps evictions to the same pace.
package rollout

import (
	"fmt"
	"slices"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// State is all that the planner knows. Everything in it is stored in the
// cluster or told by MinIO, so the operator may die between any two plans.
type State struct {
	Record protocol.Record
	Paused bool
	// Pods lists every pod that the StatefulSets call for, in the order of the roll.
	Pods []Pod
	// Draining says that a pool's decommission runs.
	Draining bool
	// ComingImage is a MinIO image that is about to be proposed.
	ComingImage string
	// KeysMissing says why a server that stops could not start again for want of KES, or is "".
	KeysMissing string
	// Settling says that no survey has passed since the last pod was deleted.
	// Only the time at which the roll counts as done depends on it.
	Settling bool
	Disks    volumes.State
	// Survey and Evidence are nil until a Decision has asked for them.
	Survey   *Survey
	Evidence *volumes.Evidence
}

// Pod is one place in a StatefulSet.
type Pod struct {
	Name string
	// UID is empty while the pod does not exist.
	UID         string
	Terminating bool
	// Outdated says that the pod was made from another template than the one we built.
	Outdated bool
	// Differs says that a successor would differ, if only in Lockstep's own image.
	Differs bool
	// Unobserved says that the StatefulSet controller might still use an older template.
	Unobserved bool
	// Serving says that the pod is ready and verified to run the committed generation.
	Serving bool
	Ready   bool
	// Fault says why the pod itself runs no MinIO, whatever its peers do.
	Fault string
	// Unscheduled says that it has no node, and so keeps no deleted PVC alive.
	Unscheduled bool
	// CannotApply says that its agent reports a problem.
	CannotApply bool
}

func (p Pod) present() bool { return p.UID != "" && !p.Terminating }

// Action is what to do next.
type Action string

// The actions.
const (
	Done Action = "Done"
	Wait Action = "Wait"
	// Ask calls for a Survey, and then for another plan.
	Ask Action = "Ask"
	// AskVolumes calls for Evidence, and then for another plan.
	AskVolumes Action = "AskVolumes"
	// Replace takes the hold, and deletes the Volumes' PVCs, if any, and then the pod.
	Replace Action = "Replace"
	// Release gives the hold back.
	Release Action = "Release"
	// Grow raises the requests of the Volumes.
	Grow Action = "Grow"
	// Orphan deletes the Template's StatefulSet and keeps its pods.
	Orphan Action = "Orphan"
	// Wake has the StatefulSet of a lost volume make it again now.
	Wake Action = "Wake"
	// Audit has MinIO check and mend every object of the Set, and waits for that.
	Audit Action = "Audit"
	// Accept records that a new volume has healed.
	Accept Action = "Accept"
)

// Decision is the planner's answer.
type Decision struct {
	Action   Action
	Pod      Pod
	Volumes  []volumes.Volume
	Template volumes.Template
	Set      minio.Set
	// Check names the safety check that holds the step back.
	Check string
	// Reason is for the status. Without one, it is that pods are being replaced.
	Reason  string
	Message string
	// Stalled says that only the user can help.
	Stalled bool
}

// behind returns d, or a wait for the first of the checks that objects.
func (d Decision) behind(s State, subject string, checks []check) Decision {
	for _, check := range checks {
		if check.needsSurvey && s.Survey == nil && len(s.members()) > 1 {
			return Decision{Action: Ask, Pod: d.Pod}
		}
		if why := check.objection(s, d.Pod); why != "" {
			return d.held(subject, check.name, why)
		}
	}
	return d
}

func (d Decision) held(subject, check, why string) Decision {
	d.Action, d.Check, d.Message = Wait, check, fmt.Sprintf("%s is next, held by check %s: %s", subject, check, why)
	return d
}

// step is one kind of change. It reports whether it is due, and if so what to do or wait for.
type step func(State) (Decision, bool)

// steps is the one order of all changes. Only the first that is due is
// considered, and none waits for a later one, so edits that arrive together all finish.
//
// Drains and generations, which carry settings, pool lists and images, need no
// step: MinIO and the agents run them. They stand where the list says, because
// the steps below that line wait for them and those above do not.
var steps = []step{
	// What stops no pod.
	growVolumes,
	renewClaimTemplate,
	// Repairs, which wait for no health.
	podStep("repairing", repairChecks, func(s State, p Pod) bool { return isBroken(s, p) && noVolumeLeaving(s, p) == "" }),
	restoreClaim,
	replaceUnbound,
	podStep("replacing", repairChecks, func(s State, p Pod) bool { return p.Outdated && !p.Ready && s.runsNothing(p) }),
	replaceFailed,
	podStep("replacing", unreadyChecks, func(_ State, p Pod) bool { return p.Outdated && !p.Ready }),
	proveHealed,
	// Here stand drains, then generations. Pods go before volumes, so that a new
	// template or image has proved itself before any data is deleted.
	replaceServing,
	replaceWhole,
}

// podStep replaces the first pod that exists and that it wants.
func podStep(doing string, checks []check, wants func(State, Pod) bool) step {
	return func(s State) (Decision, bool) {
		i := slices.IndexFunc(s.Pods, func(p Pod) bool { return p.present() && wants(s, p) })
		if i < 0 {
			return Decision{}, false
		}
		pod := s.Pods[i]
		d := Decision{Action: Replace, Pod: pod, Message: doing + " pod " + pod.Name}.behind(s, "pod "+pod.Name, checks)
		d.Message += s.remark(pod)
		return d, true
	}
}

// Any other template may mend a broken pod, even one that differs only in Lockstep's image.
func isBroken(_ State, p Pod) bool { return (p.Outdated || p.Differs) && p.Fault != "" }

// Plan works out what to do next: finish the replacement under way, or else
// take the first of the steps that is due.
func Plan(s State) Decision {
	if hold := s.Record.Replacing; hold != nil {
		// A hold whose pod was never deleted is given back too: its checks are old by now.
		if pod := s.pod(hold.Pod); pod.UID == hold.UID && pod.Terminating {
			return Decision{Action: Wait, Pod: pod, Message: "waiting for pod " + pod.Name + " to stop" + when(pod.Outdated, s.remark(pod))}
		}
		return Decision{Action: Release, Message: "waiting for pod " + hold.Pod + " to come back"}
	}
	for _, step := range steps {
		if d, due := step(s); due {
			return d
		}
	}
	return s.settle()
}

// settle keeps a roll from counting as done before the last pod's peers use its drives.
func (s State) settle() Decision {
	switch {
	case !s.Settling || len(s.members()) < 2 || s.absence(s.members()) != "":
	case s.Survey == nil:
		return Decision{Action: Ask}
	case s.Survey.Unseen != "":
		return Decision{Action: Wait, Message: "every pod is replaced, but " + s.Survey.Unseen}
	}
	return Decision{Action: Done}
}

func (s State) pod(name string) Pod {
	if i := slices.IndexFunc(s.Pods, func(p Pod) bool { return p.Name == name }); i >= 0 {
		return s.Pods[i]
	}
	return Pod{Name: name}
}

func (s State) pools() protocol.Pools {
	if s.Record.Committed == nil {
		return nil
	}
	return s.Record.Committed.Pools
}

func (s State) members() []string { return s.pools().Members() }

// runsNothing is true of a pod outside the committed list, unless it is from before a lost record.
func (s State) runsNothing(p Pod) bool {
	return !slices.Contains(s.members(), p.Name) && !slices.Contains(s.Record.Former, p.Name)
}

// remark counts what is left, and warns of a pause that no order can avoid.
func (s State) remark(next Pod) string {
	outdated := 0
	for _, p := range s.Pods {
		if p.Outdated {
			outdated++
		}
	}
	remark := fmt.Sprintf(" (%d of %d pods are outdated", outdated, len(s.Pods))
	if !s.pools().KeepWriteQuorum([]string{next.Name}) {
		remark += "; the tenant has no write quorum without this pod, so it will pause"
	}
	return remark + ")"
}
