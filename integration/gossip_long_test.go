//go:build integration && long

package integration

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
)

func TestLongGossip(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, fourServers()).Start()
	pods := tn.PodNames()

	step(t, tn, "without UDP a change goes through", func(t *testing.T, tn *lab.Tenant) {
		for _, pod := range pods {
			tn.Filter(pod, fmt.Sprintf("udp dport %d drop", names.GossipPort))
		}
		// A new agent has to join that way too.
		before := tn.Snapshot()
		tn.KillAgent(followerPod)
		configChange(tn).complete(tn)
		lab.Must(t, before.Restarted(1))
	})

	step(t, tn, "a force-deleted pod is accepted at its new address", func(t *testing.T, tn *lab.Tenant) {
		old := tn.Pod(followerPod)
		tn.KillPod(followerPod)
		awaitSuccessor(tn, old.Name, string(old.UID))
		if tn.Pod(followerPod).Status.PodIP == old.Status.PodIP {
			t.Fatal("the pod kept its address")
		}
		awaitMembersSeen(tn, len(pods), pods...)
		before := tn.Snapshot()
		configChange(tn).complete(tn)
		lab.Must(t, before.Restarted(1))
	})
}

func awaitSuccessor(tn *lab.Tenant, name, oldUID string) {
	tn.T.Helper()
	lab.Eventually(tn.T, name+" is replaced", func() error {
		pod := tn.Pod(name)
		return errors.Join(lab.Equal("same UID", string(pod.UID) == oldUID, false), lab.Equal("ready", lab.IsReady(pod), true))
	})
}

// Both tenants have the same name and pod names, in different namespaces.
func TestLongGossipAtAnotherTenantsOldAddress(t *testing.T) {
	ours, theirs := lab.NewTenant(t, lab.Pool("a", 2, 2)).Create(), lab.NewTenant(t, lab.Pool("a", 2, 2)).Start()
	ours.WaitReady()
	ourStarts, gone, replaced := ours.Starts(), ours.Pod(followerPod), theirs.Pod(followerPod)

	// Frozen, our agent still takes the address for its peer's when the stranger is there.
	thaw := ours.FreezeAgent(leaderPod)
	admit, admitStranger := ours.KeepUnscheduled(followerPod), theirs.KeepUnscheduled(followerPod)
	ours.KillPod(followerPod)
	theirs.KillPod(followerPod)
	ours.OfferAddress(gone.Status.PodIP)
	admitStranger()
	awaitSuccessor(theirs, followerPod, string(replaced.UID))
	lab.Must(t, lab.Equal("the stranger's address", theirs.Pod(followerPod).Status.PodIP, gone.Status.PodIP))
	theirs.WaitReady()
	theirRecord, theirServers := theirs.Record(), theirs.Snapshot()

	// Our leader now polls that address for a change that it cannot get on with.
	c := configChange(ours)
	c.edit()
	ours.WaitProposed(1)
	thaw()
	awaitMembersSeen(ours, 1, leaderPod)
	lab.Must(t, errors.Join(
		lab.Equal("our starts", ours.Starts()[leaderPod], ourStarts[leaderPod]),
		lab.Equal("their record's revision", theirs.Record().Revision, theirRecord.Revision),
		theirServers.Restarted(0),
		agentMetric(theirs, followerPod, "lockstep_gossip_members_seen", 2),
	))
	admit()
	c.await(ours)
}

func TestGossipOverIPv6(t *testing.T) {
	lab.RequireIP(t, "6")
	t.Parallel()
	underLoad(t, func(tn *lab.Tenant) {
		lab.Must(t, lab.Equal("IPv6", netip.MustParseAddr(tn.Pod(leaderPod).Status.PodIP).Is6(), true))
		runTrials(t, tn, trial{fault: killAgent, pod: leaderPod, phase: voting})
	})
}
