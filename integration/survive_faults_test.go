//go:build integration

package integration

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// step runs a subtest on a tenant that the next one needs in good order.
func step(t *testing.T, tn *lab.Tenant, name string, test func(t *testing.T, tn *lab.Tenant)) {
	t.Helper()
	if !t.Run(name, func(t *testing.T) { test(t, tn.In(t)) }) {
		t.FailNow()
	}
}

func TestFaultsInARound(t *testing.T) {
	t.Parallel()
	underLoad(t, func(tn *lab.Tenant) {
		runTrials(t, tn,
			trial{killAgent, leaderPod, voting, 0},
			trial{killPod, leaderPod, starting, 0},
			trial{partition, leaderPod, voting, 3 * time.Second},
		)
	})
}

func TestRecovery(t *testing.T) {
	t.Parallel()
	underLoad(t, func(tn *lab.Tenant) {
		step(t, tn, "a crashed MinIO is started again", testCrash)
		step(t, tn, "a round that cannot finish is abandoned", testAbandon)
		step(t, tn, "a fatal setting is undone", testFatalSetting)
	})
}

func testCrash(t *testing.T, tn *lab.Tenant) {
	const crashes = 4
	before := tn.Pod(followerPod).Status.ContainerStatuses[0].ContainerID
	for i := range crashes {
		starts, killed := tn.Starts()[followerPod], time.Now()
		tn.Signal(followerPod, lab.MinIOBinary, syscall.SIGKILL)
		lab.Eventually(t, "MinIO is started again", func() error { return lab.Equal("starts", tn.Starts()[followerPod], starts+1) })
		if waited, least := tn.Servers()[followerPod].Seen.Sub(killed), protocol.MinRestartDelay<<i; waited < least {
			t.Errorf("start %d came after %v, before the back-off of %v", i+1, waited, least)
		}
	}
	lab.Must(t, agentMetric(tn, followerPod, "lockstep_minio_exits_total", crashes))
	lab.Eventually(t, "the crash has an event", func() error {
		events := tn.Events("MinIOExited")
		return lab.Equal("found", len(events) > 0 && events[0].InvolvedObject.Name == followerPod, true)
	})
	committed := tn.Record().Committed
	lab.Eventually(t, "all serve", func() error { return errors.Join(servesGeneration(tn, committed), isReady(tn)) })
	lab.Must(t, lab.Equal("container", tn.Pod(followerPod).Status.ContainerStatuses[0].ContainerID, before))
}

func testAbandon(t *testing.T, tn *lab.Tenant) {
	old, c := tn.Record().Committed, configChange(tn)
	thaw := reachVoting(tn, anchorPod, c)
	last := awaitRecord(tn, "the round ends", func(r protocol.Record) bool { return r.Round == nil }).Last
	lab.Must(t, lab.Equal("outcome", fmt.Sprint(last.Outcome, last.Missing), fmt.Sprint(protocol.Abandoned, []string{anchorPod})))
	tn.WaitCondition(v2.ConditionReconciling, anchorPod+" did not vote")
	lab.Eventually(t, "the old generation serves", func() error { return servesGeneration(tn, old, leaderPod, followerPod) })
	// A server whose launcher is frozen accepts no connection. Its peers wait for it, so the back-off may have run out by now.
	lab.Eventually(t, "every abandoned round is counted", func() error {
		return agentMetric(tn, followerPod, `lockstep_rounds_total{outcome="abandoned"}`, int(tn.Record().Last.Number-last.Number)+1)
	})
	thaw()
	c.await(tn)

	// A later round may have been abandoned too, which only lengthens the wait.
	abandoned, history := tn.Events("RoundAbandoned"), tn.History()
	firstNew := history[slices.IndexFunc(history, func(s lab.Server) bool { return s.Generation == tn.Record().Committed.ID })]
	if len(abandoned) == 0 {
		t.Fatal("the abandoned round left no event")
	}
	if served := firstNew.Seen.Sub(abandoned[0].CreationTimestamp.Time); served < protocol.MinBackoff-time.Second {
		t.Errorf("the next round came after %v, before the back-off of %v", served, protocol.MinBackoff)
	}
}

func testFatalSetting(t *testing.T, tn *lab.Tenant) {
	good, c := tn.Record().Committed, fatalChange(tn)
	c.complete(tn)
	tn.WaitCondition(v2.ConditionStalled, "dir option")
	lab.Must(t, tn.Redacts("not-a-folder"))
	lab.Must(t, tn.Conceals(tn.Password))

	undone := tn.Record()
	tn.ReplacePod(followerPod)
	lab.Eventually(t, "the new pod serves the good generation", func() error { return servesGeneration(tn, good) })
	if rec := tn.Record(); rec.Round != nil || rec.Last.Number != undone.Last.Number || !rec.Proposed.Is(undone.Proposed) {
		t.Errorf("the fatal generation was tried again: round %+v, after %+v", rec.Round, rec.Last)
	}
}

// TestControlPlaneFaults disturbs every tenant, so it runs alone.
func TestControlPlaneFaults(t *testing.T) {
	tn := lab.NewTenant(t, fourServers()).Start()
	step(t, tn, "outside a round no request fails", func(t *testing.T, tn *lab.Tenant) {
		load, before := tn.StartLoad(), tn.Snapshot()
		pods := tn.PodNames()
		lab.KillOperator(t)
		lab.WithoutAPIServer(t, func() {
			for _, pod := range pods {
				tn.KillAgent(pod)
			}
			// The new agents have only their saved records to go by.
			awaitMembersSeen(tn, len(pods), pods...)
		})
		tn.WaitReady()
		load.FinishWithoutFailures()
		lab.Must(t, before.Restarted(0))
	})

	load := tn.StartLoad()
	step(t, tn, "without the API server a round stays open", func(t *testing.T, tn *lab.Tenant) {
		c := configChange(tn)
		vote := reachVoting(tn, anchorPod, c)
		lab.WithoutAPIServer(t, func() {
			vote()
			nothingRuns := func() error { return lab.Equal("servers", len(tn.Servers()), 0) }
			lab.Eventually(t, "all have voted", nothingRuns)
			lab.Consistently(t, 2*time.Second, "nothing starts", nothingRuns)
		})
		c.await(tn)
	})
	load.FinishAfterFaults()

	step(t, tn, "a pod boots what its peers run without the operator", testRunWithoutTheOperator)
}
