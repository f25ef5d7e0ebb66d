package operator

import (
	"errors"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

// By itself a gives parity 2; b would give 4, which c cannot carry.
var a, b, c = pool("a", 2, 2), pool("b", 1, 8), pool("c", 1, 4)

func going(p v2.Pool) v2.Pool {
	p.Decommission = true
	return p
}

func (w *world) wantList(names ...string) {
	w.t.Helper()
	want(w, "MinIO's list", poolNames(w.minio.running.Pools), names)
	var sets appsv1.StatefulSetList
	w.must(w.api.List(w.t.Context(), &sets))
	want(w, "StatefulSets", len(sets.Items), len(names))
}

// comeBack leaves only the manifest, the configuration and the PVCs.
func (w *world) comeBack() {
	w.restoring = true
	w.loseRecord()
	w.loseSecret()
	w.must(w.api.DeleteAllOf(w.t.Context(), &appsv1.StatefulSet{}, client.InNamespace(namespace)))
	w.runKubernetes()
	w.startOperator()
}

// acceptingRacingReads is for a pool whose own default parity would be higher than the tenant's.
func (w *world) acceptingRacingReads(pool string) *world {
	w.annotate(v2.AcceptLossAnnotation, "racing-reads-"+pool)
	w.annotate(v2.DrainMayLoseAnnotation, "*:reads")
	return w
}

func TestTheOperatorMayDieAfterAnyWrite(t *testing.T) { dieAfterEachWrite(t, false) }

// dieAfterEachWrite repeats each kind of change, killing the operator one write later each time.
func dieAfterEachWrite(t *testing.T, loseRecord bool) {
	// Small pools keep the writes few. By itself z would give another parity.
	x, y, z := pool("x", 1, 2), pool("y", 1, 2), pool("z", 1, 4)
	for name, change := range map[string]struct {
		from, to []v2.Pool
		config   string
		list     []string
	}{
		"first boot":   {to: []v2.Pool{y, x}, list: []string{"y", "x"}},
		"edit":         {from: []v2.Pool{x}, to: []v2.Pool{x}, config: "A=1", list: []string{"x"}},
		"add":          {from: []v2.Pool{y}, to: []v2.Pool{x, y}, list: []string{"y", "x"}},
		"remove first": {from: []v2.Pool{x, z}, to: []v2.Pool{going(x), z}, list: []string{"z"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n := 1; ; n++ {
				var w *world
				if change.from == nil {
					w = newWorld(t, change.to...)
				} else {
					w = newWorld(t, change.from...).acceptingRacingReads("z").booted()
				}
				if w.dieAfter = n; loseRecord {
					w.onDeath = w.loseRecord
				}
				w.setPools(change.to...)
				w.setConfig(change.config)
				if loseRecord && change.from == nil {
					w.acceptBlankFirstBoot(change.list)
				}
				w.until(v2.ConditionReady)
				if w.writes < n {
					t.Logf("died after each of %d writes", w.writes)
					return
				}
				w.until(v2.ConditionReady)
				w.wantList(change.list...)
				want(w, "the edit is in effect", w.minio.running.Getenv("A") != "", change.config != "")
				want(w, "parity", w.minio.running.Pools[0].Parity, 1)
				if !loseRecord {
					want(w, "restarts", len(w.commits), 1)
				}
			}
		})
	}
}

// acceptBlankFirstBoot answers the one stall that a lost record may cause: nothing
// tells stamped drives that MinIO has yet to format from drives that were wiped.
func (w *world) acceptBlankFirstBoot(pools []string) {
	w.tick(10)
	if status.Headline(w.tenant().Status).Reason == status.UnfitDrives {
		want(w, "pools that MinIO has formatted", len(w.minio.formatted), 0)
		w.annotate(v2.AcceptBlankDrivesAnnotation, strings.Join(pools, ","))
	}
}

func TestTheListComesBackFromThePVCs(t *testing.T) {
	w := readyWorld(t, a).acceptingRacingReads("b")
	w.setPools(b, c, a)
	w.until(v2.ConditionReady)
	w.setPools(c, b, going(a))
	w.until(v2.ConditionReady)
	before := w.minio.running
	want(w, "the pinned parity", before.Getenv(minio.EnvStandardClass), "EC:2")

	w.comeBack()
	w.setPools(c)
	w.until(v2.ConditionStalled, "PoolNotDrained", "pool b")
	w.setPools(c, b, going(a))
	w.until(v2.ConditionReady)
	w.wantList("b", "c")
	want(w, "content", w.minio.running.Content, before.Content)
}

func TestPVCsThatLostTheirStampsLoseNoPool(t *testing.T) {
	w := readyWorld(t, a, c)
	var claims corev1.PersistentVolumeClaimList
	w.must(w.api.List(t.Context(), &claims))
	for _, claim := range claims.Items {
		delete(claim.Annotations, volumes.StampAnnotation)
		w.must(w.api.Update(t.Context(), &claim))
	}
	w.comeBack()
	w.setPools(going(a), c)
	w.until(v2.ConditionReady)
	w.wantList("c")
}

func TestAPoolThatCannotStart(t *testing.T) {
	for name, trouble := range map[string]func(*world){
		"never scheduled": func(w *world) { w.stuck = []string{"t-c-0"} },
		"never applies":   func(w *world) { w.frozen = []string{"t-c-0"} },
	} {
		t.Run(name, func(t *testing.T) {
			w := readyWorld(t, a).acceptingRacingReads("b")
			trouble(w)
			w.setPools(a, b, c)
			w.tick(5)
			w.until(v2.ConditionReconciling, "t-c-0")
			w.setPools(a)
			w.until(v2.ConditionReady)
			want(w, "restarts", len(w.commits), 0)
			w.wantList("a")
			w.comeBack()
			w.until(v2.ConditionReady)
			w.wantList("a")
		})
	}
}

func TestRefusedPoolEdits(t *testing.T) {
	for says, to := range map[string][]v2.Pool{
		"add a pool":                       {pool("a", 4, 2), c},
		"parity of 2":                      {a, c, pool("d", 1, 4), pool("e", 2, 1)},
		"single drive":                     {a, c, pool("d", 1, 1)},
		"no pool would stay":               {going(a), going(c)},
		"(name: c, servers: 1, volumesPer": {going(a), pool("renamed", 1, 4)},
	} {
		w := readyWorld(t, a, c)
		w.setPools(to...)
		w.until(v2.ConditionStalled, says)
		w.tick(3)
		w.wantList("a", "c")
		want(w, says+": restarts", len(w.commits), 0)
		want(w, says+": drain", w.minio.state(0), minio.NotDrained)
	}
	w := newWorld(t, b, c)
	w.until(v2.ConditionStalled, "pool c", "parity of 4")
	w.wantList()
}

func TestReplacingPoolsInOneEdit(t *testing.T) {
	w := readyWorld(t, a, c).acceptingRacingReads("b")
	w.setPools(going(a), going(c), b)
	w.until(v2.ConditionReady)
	w.wantList("b")
	want(w, "restarts", len(w.commits), 3)
	want(w, "parity", w.minio.running.Pools[0].Parity, 2)
	want(w, "a", w.drainOf("a"), v2.DrainRemoved)
}

func TestOnlyACompleteDrainRemovesAPool(t *testing.T) {
	for name, fault := range map[string]struct {
		trouble func(*fakeMinIO)
		kind    string
		says    string
	}{
		"it fails":              {func(m *fakeMinIO) { m.outcome = minio.DrainFailed }, v2.ConditionStalled, "as failed"},
		"it is cancelled":       {func(m *fakeMinIO) { m.outcome = minio.DrainCancelled }, v2.ConditionStalled, "as cancelled"},
		"MinIO refuses":         {func(m *fakeMinIO) { m.refusal = errors.New("rebalance is in progress") }, v2.ConditionStalled, "rebalance"},
		"there is no room":      {func(m *fakeMinIO) { m.used, m.stored = 80, 80 }, v2.ConditionStalled, "NotEnoughRoom"},
		"a server is silent":    {func(m *fakeMinIO) { m.silent = "t-a-1" }, v2.ConditionReconciling, "no answer from pod t-a-1"},
		"a server still writes": {func(m *fakeMinIO) { m.unaware = "t-a-1" }, v2.ConditionReconciling, "pool a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := readyWorld(t, a, c)
			fault.trouble(&w.minio)
			w.setPools(going(a), c)
			w.tick(15)
			w.until(fault.kind, fault.says)
			w.wantList("a", "c")
			m := &w.minio
			m.outcome, m.refusal, m.stored, m.silent, m.unaware = "", nil, 0, "", ""
			w.until(v2.ConditionReady)
			w.wantList("c")
			want(w, "warned of room", slices.Contains(w.events, "NotEnoughRoom"), m.used > 0)
		})
	}
}

func TestTheUsersOwnDrain(t *testing.T) {
	w := readyWorld(t, a, c)
	w.minio.outcome = minio.DrainRunning
	w.minio.set(0, minio.DrainRunning)
	w.untilMoving()
	w.until(v2.ConditionReady)
	want(w, "the drain", w.drainOf("a"), v2.DrainRunning)
	w.setPools(c)
	w.until(v2.ConditionStalled, "still draining")
	w.minio.outcome = ""
	w.until(v2.ConditionReady)
	w.wantList("c")
}

func TestAnEditDuringADrainSharesTheRemovalsRestart(t *testing.T) {
	w := readyWorld(t, a, c)
	w.minio.outcome = minio.DrainRunning
	w.setPools(going(a), c)
	w.until(v2.ConditionReconciling, "pool a is draining")
	w.setConfig("MINIO_ROOT_PASSWORD=another-password")
	w.tick(10)
	w.until(v2.ConditionReconciling, "a change of configuration waits")
	w.minio.outcome = ""
	w.until(v2.ConditionReady)
	w.wantList("c")
	want(w, "restarts", len(w.commits), 1)
}

// MinIO forgets the drain of a pool that it knows by a new name, and writes to it again.
func TestNoPoolCountsAsDrainedWhileARenameIsInFlight(t *testing.T) {
	w := readyWorld(t, a, c)
	w.frozen = []string{"t-c-0"}
	w.reconciler.options.ClusterDomain = "renamed.local"
	w.tick(2)
	w.minio.set(0, minio.DrainRunning)
	w.setPools(c)
	w.tick(15)
	w.until(v2.ConditionStalled, "PoolNotDrained")
	want(w, "proposed", poolNames(w.record().Proposed.Pools), []string{"a", "c"})
}

func TestAStatefulSetThatWouldTakeItsPVCsAlongStays(t *testing.T) {
	w := readyWorld(t, a, c)
	var set appsv1.StatefulSet
	w.exists("t-a", &set)
	set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete"}
	w.must(w.api.Update(t.Context(), &set))
	w.setPools(going(a), c)
	w.until(v2.ConditionStalled, "would delete its PVCs")
	want(w, "the StatefulSet exists", w.exists("t-a", &set), true)
}
