//go:build integration

package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// stopAndStart does both under load, and checks that the stop was a round.
func stopAndStart(tn *lab.Tenant, whileStopped func()) {
	t := tn.T
	t.Helper()
	load, claims, rounds := tn.StartLoad(), tn.Claims(), tn.Record().Last.Number
	var before, after corev1.Service
	tn.Read("minio", &before)
	load.AwaitCalm()

	tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Stopped = true })
	tn.WaitCondition(v2.ConditionReady, status.Stopped)
	tn.Read("minio", &after)
	if last := tn.Record().Last; len(tn.Pods()) > 0 || after.Spec.ClusterIP != before.Spec.ClusterIP || last.Number != rounds+1 || last.Outcome != protocol.Committed {
		t.Fatalf("there are pods %v and the address %s, after %+v", tn.PodNames(), after.Spec.ClusterIP, last)
	}
	for pod, starts := range tn.Starts() {
		lab.Must(t, lab.Equal("starts of "+pod, starts, 1))
	}
	whileStopped()

	tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Stopped = false })
	mustPlugin(tn, "wait", tn.Name)
	for name, claim := range tn.Claims() {
		lab.Must(t, lab.Equal("PVC "+name, claim.UID, claims[name].UID))
	}
	load.AwaitCalm()
	load.Finish()
}

func TestStopAndStart(t *testing.T) {
	t.Parallel()
	stopAndStart(lab.NewTenant(t, lab.Pool("a", 4, 1)).Start(), func() {})
}
