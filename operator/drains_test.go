package operator

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

// The smallest pools keep these tests short.
var first, second = pool("x", 1, 2), pool("y", 1, 2)

// drainWorld has a versioned bucket, of which pool x holds objects from before it was versioned.
func drainWorld(t *testing.T) *world {
	t.Parallel()
	w := readyWorld(t, first, second)
	w.minio.buckets, w.minio.held = []servers.Bucket{{Name: "photos"}}, map[string]minio.Holding{"photos": {Any: true, Null: true}}
	return w
}

func (w *world) tickUntil(what string, done func() bool) {
	w.t.Helper()
	for range 200 {
		if done() {
			return
		}
		w.tick(1)
	}
	w.t.Fatalf("it is not so that %s: %+v", what, w.tenant().Status.Conditions)
}

// keepDraining gets a drain of the first pool going that moves objects until minio.outcome is cleared.
func (w *world) keepDraining(list ...v2.Pool) {
	w.t.Helper()
	w.minio.outcome = minio.DrainRunning
	w.setPools(list...)
	w.untilMoving()
}

func (w *world) untilMoving() {
	w.t.Helper()
	steps := w.minio.steps
	w.tickUntil("the drain moves objects", func() bool { return w.minio.steps > steps })
}

func (w *world) finishRemoval() {
	w.t.Helper()
	w.minio.outcome = ""
	w.tickUntil("pool x has left", func() bool { return len(w.minio.running.Pools) == 1 })
	w.until(v2.ConditionReady)
	w.wantList("y")
}

// editStamps changes the stamp of pool x as JSON, and so can write what only another release would.
func (w *world) editStamps(change func(fields map[string]json.RawMessage)) {
	var claims corev1.PersistentVolumeClaimList
	w.must(w.api.List(w.t.Context(), &claims))
	for _, claim := range claims.Items {
		var fields map[string]json.RawMessage
		w.must(json.Unmarshal([]byte(claim.Annotations[volumes.StampAnnotation]), &fields))
		if string(fields["pool"]) == `"x"` {
			change(fields)
			text, err := json.Marshal(fields)
			w.must(err)
			claim.Annotations[volumes.StampAnnotation] = string(text)
			w.must(w.api.Update(w.t.Context(), &claim))
		}
	}
}

func (w *world) stage() (stage string) {
	w.editStamps(func(fields map[string]json.RawMessage) { stage = strings.Trim(string(fields["stage"]), `"`) })
	return stage
}

func TestADrainThatWouldLoseDataClosesNoPool(t *testing.T) {
	w := drainWorld(t)
	w.minio.buckets = append(w.minio.buckets, servers.Bucket{Name: "logs", Unversioned: true})
	w.minio.held["photos"] = minio.Holding{Any: true, Losses: []minio.Loss{minio.LostTags}}
	w.setPools(going(first), second)
	w.until(v2.ConditionStalled, status.DrainUnsafe, "overwritten meanwhile, in bucket logs (", "tags of objects, in bucket photos (")
	want(w, "the plan tells of it", strings.Contains(fmt.Sprint(w.predict().Notes), "has refused the drain"), true)
	w.tick(1)
	w.writes = 0
	w.tick(5)
	want(w, "writes while it is refused", w.writes, 0)

	w.annotate(v2.WriteOnceAnnotation, "logs")
	w.until(v2.ConditionStalled, "would drop the tags")
	want(w, "starts", w.minio.starts, 0)
	w.minio.held["photos"] = minio.Holding{Any: true}
	w.finishRemoval()
	want(w, "restarts", len(w.commits), 1)
}

func TestAPoolIsNotClosedOnOpenUploads(t *testing.T) {
	w := drainWorld(t)
	w.minio.uncountable = errors.New("connection reset")
	w.setPools(going(first), second)
	w.until(v2.ConditionReconciling, "UploadsCounted")
	w.minio.uncountable, w.minio.openUploads = nil, 1
	w.until(v2.ConditionStalled, status.DrainUnsafe, "fail the multipart uploads", `"*:uploads"`)
	w.minio.openUploads = 0
	w.tick(10)
	want(w, "starts within a minute of an upload", w.minio.starts, 0)
	w.finishRemoval()
}

func TestOpenUploadsCanBeGivenUp(t *testing.T) {
	w := drainWorld(t)
	w.minio.openUploads = 1
	w.setPools(going(first), second)
	w.until(v2.ConditionStalled, "fail the multipart uploads")
	w.annotate(v2.DrainMayLoseAnnotation, "*:uploads")
	w.finishRemoval()
}

func TestWhatComesInBeforeThePoolIsClosedIsChecked(t *testing.T) {
	w := drainWorld(t)
	w.minio.uploading = true
	w.setPools(going(first), second)
	w.until(v2.ConditionReconciling, "UploadsHaveLanded", "t-x-0")
	want(w, "the drain", w.drainOf("x"), v2.DrainPending)
	w.minio.uploading, w.minio.held["photos"] = false, minio.Holding{Any: true, Losses: []minio.Loss{minio.LostExpires}}
	w.until(v2.ConditionStalled, "Expires header of objects, in bucket photos")
	want(w, "steps", w.minio.steps, 0)
	w.annotate(v2.DrainMayLoseAnnotation, "*:expires")
	w.finishRemoval()
}

func TestARunningDrainStopsForARisk(t *testing.T) {
	w := drainWorld(t)
	w.keepDraining(going(first), second)

	w.minio.buckets = append(w.minio.buckets, servers.Bucket{Name: "new", Unversioned: true})
	w.tick(1)
	w.minio.change("new", minio.LostDeletes)
	w.tick(2)
	want(w, "starts after a bucket was made", w.minio.starts, 2)
	want(w, "the drain", w.minio.state(0), minio.DrainRunning)

	w.minio.change("photos", minio.LostDeletes)
	want(w, "the drain, before any pass", w.minio.state(0), minio.DrainCancelled)
	w.until(v2.ConditionStalled, "undo the deletes", "in bucket photos (")
	w.untilMoving()

	w.minio.buckets[0].Unversioned = true
	w.tick(1)
	want(w, "the drain once versioning is suspended", w.minio.state(0), minio.DrainCancelled)
	w.until(v2.ConditionStalled, "overwritten meanwhile, in bucket photos (")

	// A key that is overwritten after the last scan must still be found.
	steps := w.minio.steps
	w.minio.buckets[0].Unversioned, w.minio.held["photos"] = false, minio.Holding{Any: true, Null: true, Losses: []minio.Loss{minio.StaleCopies}}
	w.until(v2.ConditionStalled, "older copy", "in bucket photos (")
	want(w, "steps", w.minio.steps, steps)
}

func TestARunningDrainHasItsLeaseRenewed(t *testing.T) {
	w := drainWorld(t)
	lease := func() string {
		var pod corev1.Pod
		w.exists("t-x-0", &pod)
		return pod.Annotations[names.DrainLeaseAnnotation]
	}
	want(w, "the lease before a drain", lease(), "")
	w.keepDraining(going(first), second)
	held, lapses := lease(), w.now.Add(names.DrainLease)
	w.tickUntil("the lease is renewed", func() bool { return lease() != held })
	want(w, "it was held, and renewed in time", held != "" && lease() != "" && w.now.Before(lapses), true)
	w.setPools(first, second)
	w.until(v2.ConditionReady)
	want(w, "the lease once the drain is called off", lease(), "")
}

func TestADrainIsCheckedAgainAfterAGapInTheWatch(t *testing.T) {
	for name, gap := range map[string]func(*world){
		"the operator restarts": (*world).startOperator,
		"the connection breaks": func(w *world) { w.minio.dropWatches() },
	} {
		t.Run(name, func(t *testing.T) {
			w := drainWorld(t)
			w.keepDraining(going(first), second)
			gap(w)
			w.minio.held["photos"] = minio.Holding{Any: true, Losses: []minio.Loss{minio.LostTags}}
			steps := w.minio.steps
			w.until(v2.ConditionStalled, "drop the tags")
			want(w, "steps", w.minio.steps, steps)
		})
	}
}

func TestAnUnsafeDrainByHandIsCancelled(t *testing.T) {
	w := drainWorld(t)
	w.minio.buckets[0].Unversioned = true
	w.minio.set(0, minio.DrainRunning)
	w.minio.run()
	want(w, "the drain, before any pass", w.minio.state(0), minio.DrainCancelled)
	w.until(v2.ConditionStalled, status.DrainUnsafe, "in bucket photos (")
	want(w, "steps", w.minio.steps, 0)

	w.minio.buckets[0].Unversioned, w.minio.outcome = false, minio.DrainRunning
	w.untilMoving()
	w.minio.set(0, minio.DrainCancelled)
	w.tick(5)
	w.until(v2.ConditionReady)
	want(w, "the drain that its user has cancelled", w.minio.state(0), minio.DrainCancelled)
}

func TestADrainThatTakesNoStepIsCancelledWithoutTheGuard(t *testing.T) {
	w := drainWorld(t)
	w.minio.buckets[0].Unversioned, w.minio.untraced = true, true
	w.minio.set(0, minio.DrainRunning)
	w.until(v2.ConditionStalled, status.DrainUnsafe)
	want(w, "the drain", w.minio.state(0), minio.DrainCancelled)
}

func TestAPoolThatIsNotEmptyIsDrainedAgain(t *testing.T) {
	w := drainWorld(t)
	w.minio.leftovers = 4
	w.setPools(going(first), second)
	w.until(v2.ConditionStalled, status.DrainFailed, "holds an object of bucket photos")
	want(w, "the proposal", poolNames(w.record().Proposed.Pools), []string{"x", "y"})
	w.finishRemoval()
	want(w, "complete drains", w.minio.starts, 1+5)
	want(w, "restarts", len(w.commits), 1)
	want(w, "the stage", w.stage(), "drained")
}

func TestAPoolThatHasNotLeftComesBackFromThePVCs(t *testing.T) {
	w := drainWorld(t)
	w.minio.leftovers = 1
	w.setPools(going(first), second)
	w.tickUntil("the shorter list is proposed", func() bool { return len(w.record().Proposed.Pools) == 1 })
	w.comeBack()
	w.finishRemoval()
}

func TestStampsOfTheFirstReleaseFinish(t *testing.T) {
	for stage, drain := range map[string]minio.DrainState{"draining": minio.DrainRunning, "confirming": minio.DrainComplete, "drained": minio.DrainComplete} {
		t.Run(stage, func(t *testing.T) {
			w := drainWorld(t)
			w.minio.set(0, drain)
			if drain == minio.DrainComplete {
				w.minio.completed, w.minio.leftovers = map[string]int{"x": 1}, 1
			}
			w.editStamps(func(fields map[string]json.RawMessage) {
				fields["stage"] = fmt.Appendf(nil, "%q", stage)
				fields["firstPass"] = []byte(`{"started":"2001-09-09T01:46:40Z","completed":"2001-09-09T01:46:44Z"}`)
			})
			w.setPools(going(first), second)
			w.startOperator()
			w.finishRemoval()
		})
	}
}

func TestPodsThatCannotProveAreReplacedFirst(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, on(first, fixed, "1Gi"), on(second, fixed, "1Gi"))
	before := d.pods()
	d.minio.oldPods = map[string]bool{string(before["t-x-0"].UID): true, string(before["t-y-0"].UID): true}
	d.reconciler.options.Image = "lockstep:next"
	d.tick(3)
	want(d.world, "the pod after an upgrade alone", d.pods()["t-x-0"].UID, before["t-x-0"].UID)

	d.setPools(going(on(first, fixed, "1Gi")), on(second, fixed, "1Gi"))
	d.tickUntil("the pool is closed", func() bool { return d.minio.starts > 0 })
	want(d.world, "the old pod is replaced", d.pods()["t-x-0"].UID != before["t-x-0"].UID, true)
	d.finishRemoval()
	want(d.world, "the other pool's pod", d.pods()["t-y-0"].UID, before["t-y-0"].UID)
}

func TestNoShorterListStandsWithoutProof(t *testing.T) {
	w := drainWorld(t)
	w.frozen = []string{"t-y-0"}
	w.setPools(going(first), second)
	w.tickUntil("the shorter list is proposed", func() bool { return len(w.record().Proposed.Pools) == 1 })
	var pod corev1.Pod
	w.exists("t-x-0", &pod)
	w.minio.oldPods = map[string]bool{string(pod.UID): true}
	w.until(v2.ConditionReconciling, "PodsCanProve", "t-x-0")
	want(w, "the proposal", poolNames(w.record().Proposed.Pools), []string{"x", "y"})
}

func TestASlowStartHoldsUpNoPass(t *testing.T) {
	w := drainWorld(t)
	w.minio.slowStart = make(chan struct{})
	w.setPools(going(first), second)
	w.until(v2.ConditionReconciling, "MinIO is starting the drain of pool x")
	w.setConfig("A=1")
	w.tick(20)
	want(w, "restarts", len(w.commits), 0)
	close(w.minio.slowStart)
	<-w.reconciler.waker
	want(w, "the drain", w.minio.state(0), minio.DrainRunning)
	w.finishRemoval()
}

// A server that restarts with a failed drain resumes it 3 minutes later, and until then refuses to cancel it.
func TestAFailedDrainThatMinIOWillResume(t *testing.T) {
	w := drainWorld(t)
	w.keepDraining(going(first), second)
	w.minio.set(0, minio.DrainFailed)
	w.minio.resuming = true
	w.tick(5)
	w.setPools(first, second)
	w.tick(5)
	w.until(v2.ConditionReconciling, "has not yet cancelled")
	want(w, "it is reported as cancelled", slices.Contains(w.events, "DrainCancelled"), false)

	steps := w.minio.steps
	w.minio.set(0, minio.DrainRunning)
	w.minio.resuming = false
	w.until(v2.ConditionReady)
	w.tick(3)
	want(w, "the drain", w.minio.state(0), minio.DrainCancelled)
	want(w, "steps", w.minio.steps, steps)
	want(w, "the stage", w.stage(), "")
}

func TestADrainThatStandsStillIsStartedOver(t *testing.T) {
	w := drainWorld(t)
	w.minio.buckets = append(w.minio.buckets, servers.Bucket{Name: "doomed"})
	w.keepDraining(going(first), second)
	w.minio.untraced = true
	w.tick(10)
	want(w, "the drain of a large object", w.minio.state(0), minio.DrainRunning)
	w.minio.buckets = w.minio.buckets[:1]
	w.until(v2.ConditionReconciling, status.DrainFailed, "a bucket was deleted")

	w.tickUntil("it runs again", func() bool { return w.minio.state(0) == minio.DrainRunning })
	w.tick(1)
	for range 40 {
		w.now = w.now.Add(50 * time.Second)
		w.tick(1)
	}
	want(w, "starts", w.minio.starts, 4)
	w.minio.untraced = false
	w.finishRemoval()
}

func TestADrainKeepsItsHoldWhileMinIOIsSilent(t *testing.T) {
	w := drainWorld(t)
	w.keepDraining(going(first), second)
	w.setConfig("A=1")
	w.store.down = errors.New("no answer")
	w.tick(5)
	w.startOperator()
	w.tick(5)
	want(w, "the proposal", w.record().Proposed.ID, w.record().Committed.ID)
	want(w, "restarts", len(w.commits), 0)

	w.setPools(first, second)
	w.tickUntil("the edit is in effect", func() bool { return len(w.commits) == 1 })
}
