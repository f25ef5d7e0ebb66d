//go:build integration

package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
)

// MinIO alone waits 20 s or more for a silent peer, and destroys each key whose overwrite is given up meanwhile.
const clientPatience = 15 * time.Second

// keepOperatorOut cuts the tenant off from the operator, so that no catch-up can put anything right.
func keepOperatorOut(tn *lab.Tenant) (admit func()) {
	var admits []func()
	for _, pod := range tn.PodNames() {
		admits = append(admits, tn.Filter(pod, "ip saddr "+lab.OperatorPods(tn.T)[0].Status.PodIP+" reject"))
	}
	return func() {
		for _, admit := range admits {
			admit()
		}
	}
}

func TestAServerThatWasCutOffLosesAndHidesNothing(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 4)).Start()
	tn.WaitAllDrivesSeen()
	l := tn.NewLoad()
	first, keys, tagged := l.Keys(load.Unversioned, 4), l.Keys(load.Unversioned, 60), l.Keys(load.Versioned, 10)
	lab.Must(t, l.Put(t.Context(), slices.Concat(first, keys, tagged)...))
	hold, checkHolds := legalHolds(tn, 10)
	before, stays := tn.Starts(), l.Via(leaderPod)
	admit := keepOperatorOut(tn)

	heal := tn.Partition(followerPod)
	impatient, cancel := context.WithTimeout(t.Context(), clientPatience)
	defer cancel()
	lab.Must(t, stays.PutSmall(impatient, first...))
	lab.Must(t, stays.Put(t.Context(), keys...))
	lab.Must(t, stays.Tag(t.Context(), tagged...))
	hold(leaderPod)
	heal()

	lab.Eventually(t, "it has started anew, and its peers use it", func() error {
		l.Check(leaderPod)
		if tn.Starts()[followerPod] == before[followerPod] {
			return errors.New("it has not")
		}
		return tn.SeesAllDrives(leaderPod)
	})
	tn.WaitAllDrivesSeen()
	for _, pod := range tn.PodNames() {
		checkHolds(pod)
		l.Check(pod)
	}
	before[followerPod]++
	lab.Must(t, lab.Equal("starts", fmt.Sprint(tn.Starts()), fmt.Sprint(before)))
	admit()
	tn.WaitReady()
}
