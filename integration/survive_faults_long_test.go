//go:build integration && long

package integration

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// outlastsRound is long enough for an open round to be abandoned.
const outlastsRound = protocol.RoundTimeout + 3*time.Second

func TestLongFaultsInEveryPhase(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		fault fault
		pod   string
		lasts time.Duration
	}{
		{killAgent, leaderPod, 0},
		{killAgent, followerPod, 0},
		{killPod, leaderPod, 0},
		{killPod, followerPod, 0},
		{freezeMinIO, followerPod, 3 * time.Second},
		{deletePod, leaderPod, 0},
		{freezeAgent, leaderPod, outlastsRound},
		{freezeMinIO, followerPod, outlastsRound},
		{partition, leaderPod, outlastsRound},
		{cutAPI, leaderPod, outlastsRound},
	} {
		t.Run(fmt.Sprintf("%s at %s for %v", test.fault.name, test.pod, test.lasts), func(t *testing.T) {
			t.Parallel()
			underLoad(t, func(tn *lab.Tenant) { runTrials(t, tn, inEveryPhase(test.fault, test.pod, test.lasts)...) })
		})
	}
}

func TestLongLostStateInEveryPhase(t *testing.T) {
	t.Parallel()
	underLoad(t, func(tn *lab.Tenant) {
		old := takeBackup(tn)
		for _, f := range []fault{deleteRecord, deleteSecret, restoring("restore record", &old.record), restoring("restore Secret", &old.secret)} {
			runTrials(t, tn, inEveryPhase(f, leaderPod, 0)...)
		}
		runTrials(t, tn, trial{fault: restoring("restore both", &old.secret, &old.record), pod: leaderPod, phase: starting})
	})
}

func TestLongControlPlaneFaultsInEveryPhase(t *testing.T) {
	underLoad(t, func(tn *lab.Tenant) {
		runTrials(t, tn, inEveryPhase(killOperator, leaderPod, 0)...)
		runTrials(t, tn, inEveryPhase(killAPIServer, leaderPod, 2*time.Second)...)
	})
}

func TestLongAbsencesThatBlock(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		begin  func(tn *lab.Tenant) (ends []func())
		status []string
	}{
		"a pod that may run": {
			func(tn *lab.Tenant) []func() { return []func(){tn.FreezeAgent(anchorPod)} },
			[]string{anchorPod, "delete the pod"},
		},
		"too many for write quorum": {
			func(tn *lab.Tenant) (ends []func()) {
				for _, pod := range []string{followerPod, anchorPod} {
					ends = append(ends, tn.KeepUnscheduled(pod))
					tn.KillPod(pod)
				}
				return ends
			},
			[]string{"each of " + followerPod + ", " + anchorPod + " is not scheduled", "write quorum"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tn := lab.NewTenant(t, fourServers()).Start()
			last, ends, c := tn.Record().Last.Number, test.begin(tn), configChange(tn)
			c.edit()
			tn.WaitCondition(v2.ConditionReconciling, test.status...)
			lab.Consistently(t, protocol.Grace+3*protocol.AbsenceInterval, "no round opens", func() error {
				rec := tn.Record()
				return errors.Join(lab.Equal("round", rec.Round, nil), lab.Equal("last round", rec.Last.Number, last))
			})
			for _, end := range ends {
				end()
			}
			c.await(tn)
		})
	}
}

func TestLongServersWaitForASlowCoordinator(t *testing.T) {
	t.Parallel()
	waitForASlowPod(t, leaderPod)
}

func TestLongAnUnscheduledPodIsLeftOut(t *testing.T) {
	t.Parallel()
	underLoad(t, func(tn *lab.Tenant) { testLeftOut(t, tn) })
}

func testLeftOut(t *testing.T, tn *lab.Tenant) {
	admit := tn.KeepUnscheduled(leaderPod)
	tn.KillPod(leaderPod)
	old, c, edited := tn.Record().Committed, configChange(tn), time.Now()
	c.edit()
	tn.WaitCondition(v2.ConditionReconciling, leaderPod+" is not scheduled", "left out")
	rec := awaitRecord(tn, "the change is committed", func(r protocol.Record) bool { return !r.Committed.Is(old) })
	if waited := time.Since(edited); waited < protocol.Grace || !slices.Equal(rec.Last.LeftOut, []string{leaderPod}) {
		t.Fatalf("after %v the round ended as %+v", waited, rec.Last)
	}
	lab.Eventually(t, "the rest serve it", func() error { return servesGeneration(tn, rec.Committed, followerPod, anchorPod) })

	starts := tn.Starts()
	admit()
	c.await(tn)
	lab.Must(t, lab.Equal("starts of the returned pod", tn.Starts()[leaderPod], starts[leaderPod]+1))
	lab.Must(t, lab.Equal("starts of its peer", tn.Starts()[followerPod], starts[followerPod]))
}

func TestLongAFatalSettingIsUndoneWithoutTheOperator(t *testing.T) {
	underLoad(t, func(tn *lab.Tenant) {
		good, c := tn.Record().Committed, fatalChange(tn)
		resume := reachApplying(tn, anchorPod, c)
		startOperator := lab.StopOperator(t)
		resume()
		awaitRecord(tn, "its round opens", func(r protocol.Record) bool { return r.Round != nil || r.Last.Target > good.Number || r.Failed != nil })
		began := time.Now()
		awaitRecord(tn, "the agents go back", func(r protocol.Record) bool { return r.Last.Outcome == protocol.Reverted })
		lab.Eventually(t, "the good generation serves", func() error { return servesGeneration(tn, good) })
		t.Logf("it served again %.1f s after the round opened", time.Since(began).Seconds())
		startOperator()
		c.await(tn)
	})
}

// Under cgroup v2 the kernel ends the whole container of a MinIO that runs out of memory, as this test does.
func TestLongAGenerationThatKeepsLosingItsContainerIsUndone(t *testing.T) {
	t.Parallel()
	const victim = "store-a-1"
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2)).Start()
	l, good := tn.NewLoad(), tn.Record().Committed
	lab.Must(t, l.Fill(t.Context(), 8))
	starts := tn.Starts()[victim]
	// Servers that cannot meet leave the new generation unverified.
	heal := tn.Filter(victim, `meta iifname "eth0" tcp dport 9000 reject with tcp reset`, `meta oifname "eth0" tcp dport 9000 reject with tcp reset`)
	tn.SetConfig(lab.PublicMetrics)
	for kill := 1; kill <= protocol.FatalExits; kill++ {
		lab.Eventually(t, "the new generation starts", func() error { return lab.Equal("starts", tn.Starts()[victim], starts+kill) })
		tn.Signal(victim, names.InstalledLauncher, syscall.SIGKILL)
	}
	awaitRecord(tn, "it has failed", func(r protocol.Record) bool { return r.Failed != nil })
	heal()
	tn.WaitCondition(v2.ConditionStalled, "memory limit")
	lab.Eventually(t, "the good generation serves", func() error { return servesGeneration(tn, good) })
	l.Check(victim)
}
