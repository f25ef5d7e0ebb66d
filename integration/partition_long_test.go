//go:build integration && long

package integration

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"lockstep.local/lockstep/agent/reach"
	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	"lockstep.local/lockstep/internal/names"
)

// No side can take writes, so none may give up a write that is under way, and none has missed any.
func TestLongABreakOfTheWholeNetworkRestartsNothing(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 4)).Start()
	tn.WaitAllDrivesSeen()
	l, before := tn.NewLoad(), tn.Snapshot()
	keys := l.Keys(load.Unversioned, 20)
	lab.Must(t, l.Put(t.Context(), keys...))
	written := make(chan error, 1)
	var heals []func()
	for _, pod := range tn.PodNames() {
		var rules []string
		for _, peer := range tn.Pods() {
			if peer.Name != pod {
				rules = append(rules, "ip saddr "+peer.Status.PodIP+" drop")
			}
		}
		heals = append(heals, tn.Filter(pod, rules...))
	}
	via := l.Via(leaderPod)
	go func() { written <- via.PutSmall(t.Context(), keys...) }()
	lab.Consistently(t, 2*reach.Patience, "nothing restarts", func() error { return before.Restarted(0) })
	for _, heal := range heals {
		heal()
	}
	t.Logf("the writes that waited: %v", <-written)
	lab.Consistently(t, 5*time.Second, "nothing restarts", func() error { return before.Restarted(0) })
	tn.WaitAllDrivesSeen()
	lab.Must(t, errors.Join(l.Put(t.Context(), l.Keys(load.Unversioned, 5)...), before.Restarted(0)))
	tn.WaitReady()
	l.Finish()
}

// A node that has just booted may run its pods before they can reach DNS.
func TestLongAServerThatCannotFindItsPeersHidesNothing(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 4)).Start()
	tn.WaitAllDrivesSeen()
	l := tn.NewLoad()
	keys, tagged := l.Keys(load.Unversioned, 60), l.Keys(load.Versioned, 10)
	lab.Must(t, l.Put(t.Context(), slices.Concat(keys, tagged)...))
	hold, checkHolds := legalHolds(tn, 10)
	before, stays := tn.Starts()[followerPod], l.Via(leaderPod)
	admit := keepOperatorOut(tn)

	mend := tn.Filter(followerPod, "meta l4proto { tcp, udp } th dport 53 drop")
	tn.KillLauncher(followerPod)
	lab.Must(t, stays.Put(t.Context(), keys...))
	lab.Must(t, stays.Tag(t.Context(), tagged...))
	hold(leaderPod)
	// Up to the last lines, this also holds for a server that starts without its search.
	lab.Eventually(t, "it has started, or says why not", func() error {
		explains := strings.Contains(tn.Pod(followerPod).Annotations[names.AgentStatusAnnotation], "names resolve")
		return lab.Equal("either", explains || tn.Starts()[followerPod] > before, true)
	})
	early := tn.Starts()[followerPod] - before
	mend()

	tn.WaitAllDrivesSeen()
	for _, pod := range tn.PodNames() {
		l.Check(pod)
		checkHolds(pod)
	}
	lab.Must(t, lab.Equal("starts without DNS", early, 0))
	admit()
	tn.WaitReady()
}
