//go:build integration && long

package integration

import (
	"errors"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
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
		{killAgent, followerPod, 0},
		{killPod, followerPod, 0},
		{deletePod, leaderPod, 0},
		{freezeAgent, leaderPod, outlastsRound},
		{freezeMinIO, followerPod, outlastsRound},
		{partition, leaderPod, outlastsRound},
		{cutAPI, leaderPod, outlastsRound},
	} {
		t.Run(test.fault.name, func(t *testing.T) {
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
			[]string{followerPod + " is not scheduled", anchorPod + " is not scheduled", "write quorum"},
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
