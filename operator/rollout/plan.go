// Package rollout replaces outdated pods, one at a time across a tenant, and
// keeps evictions to the same pace.
package rollout

import (
	"fmt"
	"slices"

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
	// Settling says that no survey has passed since the last pod was deleted.
	// Only the time at which the roll counts as done depends on it.
	Settling bool
	// Survey is nil until a Decision has asked for it.
	Survey *Survey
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
	// Replace takes the hold and deletes the pod.
	Replace Action = "Replace"
	// Release gives the hold back.
	Release Action = "Release"
)

// Decision is the planner's answer.
type Decision struct {
	Action Action
	Pod    Pod
	// Check names the safety check that holds Pod back.
	Check   string
	Message string
}

// step is one kind of disruption.
type step struct {
	// wants reports whether a pod that exists is due for it.
	wants  func(State, Pod) bool
	checks []check
	action Action
	// doing describes it, before the pod's name.
	doing string
}

// steps is every disruption, in the order in which they are taken: what costs
// nothing comes first. Only the first that wants a pod is considered, so two
// kinds of change never wait for each other.
var steps = []step{
	{isBroken, repairChecks, Replace, "repairing"},
	{func(s State, p Pod) bool { return p.Outdated && !p.Ready && s.runsNothing(p) }, repairChecks, Replace, "replacing"},
	{func(_ State, p Pod) bool { return p.Outdated && !p.Ready }, unreadyChecks, Replace, "replacing"},
	{func(_ State, p Pod) bool { return p.Outdated }, servingChecks, Replace, "replacing"},
}

// Any other template may mend a broken pod, even one that differs only in Lockstep's image.
func isBroken(_ State, p Pod) bool { return (p.Outdated || p.Differs) && p.Fault != "" }

// Plan works out what to do next: finish the replacement under way, or else
// take the first of the steps that is due.
func Plan(s State) Decision {
	if hold := s.Record.Replacing; hold != nil {
		// A hold whose pod was never deleted is given back too: its checks are old by now.
		if pod := s.pod(hold.Pod); pod.UID == hold.UID && pod.Terminating {
			return Decision{Action: Wait, Pod: pod, Message: "waiting for pod " + pod.Name + " to stop" + s.remark(pod)}
		}
		return Decision{Action: Release, Message: "waiting for pod " + hold.Pod + " to come back"}
	}
	for _, step := range steps {
		if i := slices.IndexFunc(s.Pods, func(p Pod) bool { return p.present() && step.wants(s, p) }); i >= 0 {
			return step.decide(s, s.Pods[i])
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

func (st step) decide(s State, pod Pod) Decision {
	for _, check := range st.checks {
		if check.needsSurvey && s.Survey == nil && len(s.members()) > 1 {
			return Decision{Action: Ask, Pod: pod}
		}
		if why := check.objection(s, pod); why != "" {
			return Decision{Action: Wait, Pod: pod, Check: check.name,
				Message: fmt.Sprintf("pod %s is next, held by check %s: %s%s", pod.Name, check.name, why, s.remark(pod))}
		}
	}
	return Decision{Action: st.action, Pod: pod, Message: st.doing + " pod " + pod.Name + s.remark(pod)}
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
