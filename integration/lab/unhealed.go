//go:build integration

package lab

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"lockstep.local/lockstep/integration/load"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// noticeAfter is the longest that a server may have been away before it shows: MinIO stops
// serving some seconds before it exits, and the operator takes a moment to say so.
const noticeAfter = 6 * time.Second

// followAbsences tells the load, until the test ends, when servers may have missed
// writes: from when one ends or starts, or the tenant is not Ready, until it next turns Ready.
func (tn *Tenant) followAbsences(l *load.Load) {
	ctx, key := tn.T.Context(), tn.Key(tn.Name)
	var absences []load.Absence
	wasReady, processes := true, tn.processes()
	look := func() {
		now := time.Now()
		var tenant v2.Tenant
		ready := wasReady
		if Client.Get(ctx, key, &tenant) == nil {
			ready = HasCondition(&tenant, v2.ConditionReady) == nil
		}
		open, running := len(absences) > 0 && absences[len(absences)-1].To.IsZero(), tn.processes()
		switch {
		case !open && (!ready || running != processes):
			absences = append(absences, load.Absence{From: now.Add(-noticeAfter)})
		case open && ready && !wasReady:
			absences[len(absences)-1].To = now
		}
		wasReady, processes = ready, running
		l.SetAbsences(absences)
	}
	go wait.UntilWithContext(ctx, func(context.Context) { look() }, pollInterval)
}

// processes changes whenever a server ends or starts.
func (tn *Tenant) processes() [2]int { return [2]int{len(tn.History()), len(tn.Servers())} }
