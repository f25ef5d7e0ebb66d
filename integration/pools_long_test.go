//go:build integration && long

package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Without the first pool, MinIO would take parity 4 from b, and exit because c cannot carry that.
func TestLongPoolListComesBackFromThePVCs(t *testing.T) {
	t.Parallel()
	a, b, c := lab.Pool("a", 1, 4), lab.Pool("b", 1, 8), lab.Pool("c", 1, 4)
	tn := patientTenant(t, a, b, c)
	load := tn.StartLoadOf(drainable)
	lab.Must(t, load.Fill(context.Background(), 60))
	setDecommission(tn, "a", true)
	waitPoolGone(tn, "a")
	lab.Must(t, serversList(tn, "b", "c"))
	load.Stop()

	recreate := func(pools ...v2.Pool) {
		tn.Delete(tn.Name, &v2.Tenant{})
		// The garbage collector can take a while to learn of a new kind.
		for _, kind := range []client.Object{&appsv1.StatefulSet{}, &corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Pod{}} {
			lab.Must(t, lab.Client.DeleteAllOf(context.Background(), kind, client.InNamespace(tn.Namespace), client.MatchingLabels{v2.TenantLabel: tn.Name}))
		}
		lab.Eventually(t, "the pods are gone", func() error { return lab.Equal("pods", len(tn.Pods()), 0) })
		tn.Object.Spec.Pools = pools
		tn.Create()
	}
	recreate(c)
	tn.WaitCondition(v2.ConditionStalled, "PoolNotDrained", "pool b")
	lab.Must(t, lab.Equal("servers without pool b", len(tn.Servers()), 0))

	a.Decommission = true
	appendPools(tn, b, a)
	tn.WaitReady()
	lab.Must(t, serversList(tn, "b", "c"))
	lab.Must(t, statefulSetGone(tn, "a"))
	lab.Must(t, lab.Equal("the parity", standardParity(tn), 2))
	tn.NewLoadOf(drainable)
	load.Finish()
}

// A lost record costs a restart that no drain can hold back.
func TestLongPoolDrainSurvivesARestart(t *testing.T) {
	t.Parallel()
	tn := patientTenant(t, lab.Pool("b", 1, 4), lab.Pool("a", 1, 4))
	load, big := tn.NewLoadOf(drainable), newBlobs(tn)
	lab.Must(t, load.Fill(context.Background(), 60))
	big.putBig("a")
	big.startPinned("a")
	tn.Delete(names.Record(tn.Name), &corev1.ConfigMap{})
	lab.Within(t, 5*time.Minute, "pool a is removed", func() error { return statefulSetGone(tn, "a") })
	waitPoolGone(tn, "a")
	big.verify()
	load.Finish()
}

// This logs what each kind of change costs a client, to be compared within the run.
func TestLongPoolChangesCostOnePause(t *testing.T) {
	t.Parallel()
	tn := patientTenant(t, lab.Pool("p0", 4, 1))
	measure := func(what string, edit func()) {
		load, starts := tn.StartLoadOf(drainable), tn.Starts()
		tn.Change(edit)
		lab.Must(t, startedOnceSince(tn, starts))
		t.Logf("%s: %.1f s with errors", what, load.Finish().TimeWithErrors.Seconds())
	}
	for i := range 2 {
		old, next := fmt.Sprint("p", i), fmt.Sprint("p", i+1)
		measure("configuration, 4 servers", func() { tn.Annotate(v2.RestartAnnotation, old) })
		measure("adding a pool, to 8 servers", func() { appendPools(tn, lab.Pool(next, 4, 1)) })
		measure("configuration, 8 servers", func() { tn.Annotate(v2.RestartAnnotation, old+next) })
		measure("removing a pool, to 4 servers", func() { setDecommission(tn, old, true) })
	}
}
