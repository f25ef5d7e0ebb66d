package protocol

import (
	"slices"
	"time"
)

// absence is the leader's evidence that silent members run nothing (rule 3).
type absence struct {
	checking bool
	nextAt   time.Duration
	// since is when each pod was first found absent, in an unbroken run of reads.
	since map[string]time.Duration
}

// leaveOut returns the members that a round for target may go without.
func (n *Node) leaveOut(target Ref) []string {
	a, silent := &n.lead.absence, n.silent()
	if len(silent) == 0 || !n.mayLeaveOut(target, silent) {
		a.since = nil
		return nil
	}
	if !a.checking && n.due(a.nextAt) {
		a.checking, a.nextAt = true, n.now+AbsenceInterval
		n.emit(CheckAbsent{Pods: silent})
	}
	for _, pod := range silent {
		if since, found := a.since[pod]; !found || n.now < since+n.grace(pod) {
			return nil
		}
	}
	return silent
}

// grace is not granted twice while a failed generation keeps the tenant down.
func (n *Node) grace(pod string) time.Duration {
	if rec := n.rec; rec.HasFailed(rec.Committed) && rec.Last != nil && slices.Contains(rec.Last.LeftOut, pod) {
		return 0
	}
	return Grace
}

func (n *Node) mayLeaveOut(target Ref, pods []string) bool {
	committed := n.rec.Committed
	if committed == nil {
		// Only former pods that the new list has no use for: they may never return.
		return !slices.ContainsFunc(pods, target.Pools.Has)
	}
	return committed.Pools.SameList(target.Pools) &&
		committed.Pools.KeepWriteQuorum(pods) && target.Pools.KeepWriteQuorum(pods)
}

func (n *Node) onAbsent(e Absent) {
	if e.Round != (RoundID{}) {
		n.onAbsentInRound(e)
		return
	}
	a := &n.lead.absence
	since := map[string]time.Duration{}
	for _, pod := range e.Pods {
		at, found := a.since[pod]
		if !found {
			at = n.now
		}
		since[pod] = at
	}
	a.checking, a.since = false, since
}
