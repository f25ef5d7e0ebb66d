//go:build integration

package integration

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestGossip(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, fourServers()).Start()
	pods := tn.PodNames()

	step(t, tn, "addresses outside the private ranges", func(t *testing.T, tn *lab.Tenant) {
		if address := tn.Pod(leaderPod).Status.PodIP; !netip.MustParsePrefix("240.0.0.0/4").Contains(netip.MustParseAddr(address)) {
			t.Fatalf("the lab gave out %s", address)
		}
		awaitMembersSeen(tn, len(pods), pods...)
	})

	step(t, tn, "a blocked port is named, and costs no request", func(t *testing.T, tn *lab.Tenant) {
		load, before, c := tn.StartLoad(), tn.Snapshot(), configChange(tn)
		var heals []func()
		for _, pod := range pods {
			heals = append(heals, tn.BlockGossip(pod))
		}
		c.edit()
		tn.WaitCondition(v2.ConditionReconciling, "GossipBlocked", fmt.Sprint(names.GossipPort), leaderPod, followerPod, anchorPod)
		// Each now takes all the others for dead, and must not act as the whole tenant.
		awaitMembersSeen(tn, 1, pods...)
		lab.Consistently(t, 2*time.Second, "nothing restarts", func() error { return before.Restarted(0) })
		load.FinishWithoutFailures()

		for _, heal := range heals {
			heal()
		}
		c.await(tn)
		lab.Must(t, before.Restarted(1))
	})
}
