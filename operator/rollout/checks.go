package rollout

import (
	"cmp"
	"slices"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// check is a named condition for deleting a pod.
type check struct {
	name string
	// objection says why not, or is "".
	objection   func(s State, pod Pod) string
	needsSurvey bool
}

var (
	// None of these looks at health: a repair must not wait for what it would mend.
	recordChecks = []check{
		{name: "NotPaused", objection: notPaused},
		{name: "NoOpenRound", objection: noOpenRound},
		{name: "TemplateObserved", objection: templateObserved},
	}
	repairChecks = slices.Concat(recordChecks, []check{{name: "NoVolumeLeaving", objection: noVolumeLeaving}})
	// An unready pod may still lend its drives, and may be unready only for
	// want of a peer that the new template broke.
	unreadyChecks = slices.Concat(repairChecks, []check{{name: "NewPodsReady", objection: newPodsReady}})
	servingChecks = slices.Concat(repairChecks, []check{
		{name: "NoPendingGeneration", objection: noPendingGeneration},
		{name: "NoComingImage", objection: noComingImage},
		{name: "NoDrain", objection: noDrain},
		{name: "KeysAvailable", objection: func(s State, _ Pod) string { return s.KeysMissing }},
		{name: "WriteQuorumStays", objection: writeQuorumStays},
		{name: "EveryServerServes", objection: everyServerServes},
		{name: "EveryDriveSeen", objection: func(s State, _ Pod) string { return cmp.Or(s.Survey, &Survey{}).Unseen }, needsSurvey: true},
		{name: "NoDriveHealing", objection: func(s State, _ Pod) string { return cmp.Or(s.Survey, &Survey{}).Healing }, needsSurvey: true},
	})
)

func when(objects bool, why string) string {
	if objects {
		return why
	}
	return ""
}

func notPaused(s State, _ Pod) string {
	return when(s.Paused || s.Record.Paused, "the Tenant has the annotation "+v2.PausedAnnotation)
}

func noOpenRound(s State, _ Pod) string {
	return when(s.Record.Round != nil, "the servers are switching generations")
}

func templateObserved(_ State, pod Pod) string {
	return when(pod.Unobserved, "the StatefulSet controller has not seen the new template")
}

// A generation goes first, since it takes seconds. One that waits for a person
// does not hold the roll, which may be what mends it.
func noPendingGeneration(s State, _ Pod) string {
	stuck := slices.ContainsFunc(s.Record.Members(), func(name string) bool { return s.pod(name).CannotApply })
	return when(s.Record.Pending() != nil && !s.Record.Held() && !stuck, "a new generation takes effect first")
}

func noComingImage(s State, _ Pod) string {
	return when(s.ComingImage != "", "image "+s.ComingImage+" takes effect first")
}

func noDrain(s State, _ Pod) string {
	return when(s.Draining, "a pool is being drained, and a restart would stop that for minutes")
}

// A tenant that has no quorum without this one pod can only roll with a pause.
func writeQuorumStays(s State, pod Pod) string {
	if !s.pools().KeepWriteQuorum([]string{pod.Name}) {
		return ""
	}
	down := slices.DeleteFunc(s.members(), func(name string) bool { return s.pod(name).Serving })
	if s.pools().KeepWriteQuorum(append(down, pod.Name)) {
		return ""
	}
	return "an erasure set would lose write quorum, because " + s.absence(down)
}

func everyServerServes(s State, _ Pod) string {
	if s.Record.Committed == nil {
		return "no generation is committed yet"
	}
	return s.absence(s.members())
}

func newPodsReady(s State, _ Pod) string {
	return s.absence(slices.DeleteFunc(s.members(), func(name string) bool {
		p := s.pod(name)
		return p.present() && (p.Outdated || p.Ready)
	}))
}

// absence describes the first of the pods that does not serve.
func (s State) absence(pods []string) string {
	for _, name := range pods {
		switch p := s.pod(name); {
		case p.UID == "":
			return "pod " + name + " does not exist"
		case p.Terminating:
			return "pod " + name + " is stopping"
		case p.Fault != "":
			return "pod " + name + " " + p.Fault
		case !p.Ready:
			return "pod " + name + " is not ready"
		case !p.Serving:
			return "pod " + name + " is not verified to take writes"
		}
	}
	return ""
}
