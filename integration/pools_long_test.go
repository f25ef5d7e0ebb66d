//go:build integration && long

package integration

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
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
	tn := lab.NewTenant(t, a, b, c)
	// Nothing reads while b has too little parity for a second pool.
	tn.Object.Annotations = map[string]string{v2.AcceptLossAnnotation: "racing-reads-b"}
	tn.Start()
	allowDrain(tn)
	tn.Annotate(v2.DrainMayLoseAnnotation, "*:reads")
	load := tn.NewLoadOf(drainable)
	lab.Must(t, load.Fill(context.Background(), 60))
	setDecommission(tn, "a", true)
	waitPoolGone(tn, "a")
	lab.Must(t, serversList(tn, "b", "c"))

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

// This logs what each kind of change costs a client, to be compared within the run, and so it has no neighbour.
func TestLongPoolChangesCostOnePause(t *testing.T) {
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

func TestLongPoolsFromBirthToRemoval(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 3, 2))
	// The slow uploads are silent for a whole audit, and by default MinIO ends a connection after 30 s of silence.
	tn.Config = []string{"export MINIO_IDLE_TIMEOUT=10m"}
	tn.Start()
	load, slow := tn.StartLoadOf(drainable), newBlobs(tn)
	lab.Must(t, load.Fill(context.Background(), 40))
	step := inOrder(t, tn)

	step("two pools join at the end, in one restart", func(t *testing.T, tn *lab.Tenant) {
		before, starts := tn.Snapshot(), tn.Starts()
		tn.Change(func() {
			tn.Edit(func(t *v2.Tenant) {
				t.Spec.Pools = slices.Insert(t.Spec.Pools, 0, lab.Pool("b", 1, 6), lab.Pool("c", 1, 6))
			})
		})
		lab.Must(t, serversList(tn, "a", "b", "c"))
		lab.Must(t, before.Restarted(1))
		lab.Must(t, startedOnceSince(tn, starts))
		lab.Must(t, load.Fill(context.Background(), 40))
	})

	step("reordering changes nothing", func(t *testing.T, tn *lab.Tenant) {
		proposed := tn.Record().Proposed.ID
		tn.Edit(func(t *v2.Tenant) { slices.Reverse(t.Spec.Pools) })
		tn.WaitReady()
		lab.Must(t, lab.Equal("the proposal", tn.Record().Proposed.ID, proposed))
	})

	step("the middle pool goes while a surviving pod is slow", func(t *testing.T, tn *lab.Tenant) {
		before, starts, committed := tn.Snapshot(), tn.Starts(), tn.Get().Status.Config.Committed
		setDecommission(tn, "b", true)
		waitRefused(tn, "in bucket blobs, load (", v2.WriteOnceAnnotation)
		lab.Must(t, poolIsOpen(tn, "b"))
		allowDrain(tn)
		// A drain needs every agent for its heals, so a pause holds the removal until one can be frozen.
		shorter := tn.WaitProposed(committed)
		tn.Annotate(v2.PausedAnnotation, "true")
		tn.WaitApplied(shorter.Proposed, "store-a-0", "store-a-2", "store-b-0", "store-c-0")
		thaw := tn.FreezeAgent("store-a-1")
		tn.WaitCondition(v2.ConditionReconciling, "store-a-0 cannot reach [store-a-1]", "store-a-2 cannot reach [store-a-1]", "store-b-0 cannot reach [store-a-1]", "store-c-0 cannot reach [store-a-1]")
		tn.Annotate(v2.PausedAnnotation, "")
		lab.Eventually(t, "nothing but that pod holds the removal", func() error { return lab.Equal("held", tn.Record().Suspended(), false) })
		lab.Must(t, before.Restarted(0))
		tn.Read("store-b", &appsv1.StatefulSet{})
		thaw()
		waitPoolGone(tn, "b")
		waitDrain(tn, "b", v2.DrainRemoved)
		lab.Must(t, serversList(tn, "a", "c"))
		lab.Must(t, startedOnceSince(tn, starts))
	})

	step("a removed pool does not come back", func(t *testing.T, tn *lab.Tenant) {
		setDecommission(tn, "b", false)
		tn.WaitCondition(v2.ConditionStalled, "pool b was drained and removed")
		lab.Must(t, statefulSetGone(tn, "b"))
		deletePoolEntry(tn, "b")
		tn.WaitReady()
	})

	step("the first pool goes, with uploads that began before it was closed", func(t *testing.T, tn *lab.Tenant) {
		starts := tn.Starts()
		finish := slow.beginUploads("store-c-0", 24)
		setDecommission(tn, "a", true)
		waitForUploads(tn, "store-c-0")
		finish()
		late, err := filepath.Glob(filepath.Join(tn.VolumeDir("data0-store-a-0"), blobBucket, "slow-*"))
		lab.Must(t, err)
		lab.Must(t, lab.Equal("uploads landed in the pool that is closed", len(late) > 0, true))
		waitPoolGone(tn, "a")
		lab.Must(t, serversList(tn, "c"))
		lab.Must(t, startedOnceSince(tn, starts))
	})

	slow.verify()
	load.Finish()
}
