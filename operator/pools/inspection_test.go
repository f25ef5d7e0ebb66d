package pools

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
)

// fakeAdmin has one bucket of two pages, and lets the test be MinIO's trace and its clients.
type fakeAdmin struct {
	servers.Admin
	bucket servers.Bucket
	pages  map[string]servers.Page
	// broken fails the reading of settings, and of the second page.
	broken  error
	state   minio.DrainState
	asked   []string
	cancels int
	moving  func(bool) bool
	changed func(string, minio.Loss)
}

func newFakeAdmin() *fakeAdmin {
	held := minio.Holding{Any: true, Null: true}
	return &fakeAdmin{bucket: servers.Bucket{Name: "b"}, pages: map[string]servers.Page{"": {Holding: held, Keys: 500, Last: "k"}, "k": {Keys: 1}}}
}

func (a *fakeAdmin) Build(context.Context) (minio.Build, error) {
	return minio.Build{Day: "2025-01-20"}, nil
}

func (a *fakeAdmin) BucketSettings(context.Context) ([]servers.Bucket, error) {
	return []servers.Bucket{a.bucket}, a.broken
}

func (a *fakeAdmin) SystemHolding(context.Context, int) (minio.Holding, error) {
	return minio.Holding{}, nil
}

func (a *fakeAdmin) ScanBucket(_ context.Context, _ int, _, after string) (servers.Page, error) {
	a.asked = append(a.asked, after)
	if after != "" && a.broken != nil {
		return servers.Page{}, a.broken
	}
	return a.pages[after], nil
}

func (a *fakeAdmin) Pools(context.Context) ([]minio.PoolState, error) {
	return []minio.PoolState{{Drain: a.state}}, nil
}

func (a *fakeAdmin) CancelDrain(context.Context, string) error {
	a.cancels++
	return nil
}

func (a *fakeAdmin) WatchDrain(_ context.Context, _ int, moving func(bool) bool) <-chan error {
	a.moving = moving
	return nil
}

func (a *fakeAdmin) WatchChanges(_ context.Context, changed func(string, minio.Loss)) <-chan error {
	a.changed = changed
	return nil
}

// inspected is an inspection of a closed pool, with a clock.
type inspected struct {
	*inspection
	t     *testing.T
	clock time.Time
}

func inspect(t *testing.T, admin *fakeAdmin) *inspected {
	now := time.Unix(1e9, 0)
	return &inspected{newInspection(t.Context(), servers.Drain{Admin: admin}, true, now, func() {}), t, now}
}

// pass does what a pass does after that time, and reports whether the drain could start.
func (i *inspected) pass(after time.Duration) bool {
	i.clock = i.clock.Add(after)
	i.refresh(i.clock, safety.Consent{})
	<-i.settings.done
	i.scanKeys()
	if i.scan != nil {
		<-i.scan.done
	}
	exposure, unchecked := i.facts()
	return exposure.Buckets != nil && unchecked == "" && len(exposure.Risks(true)) == 0
}

func (i *inspected) want(what string, got, want bool) {
	i.t.Helper()
	if got != want {
		i.t.Fatalf("%s: got %t", what, got)
	}
}

func TestAScanGoesOnWhereItFailed(t *testing.T) {
	admin := newFakeAdmin()
	in := inspect(t, admin)
	in.refresh(in.clock, safety.Consent{})
	<-in.settings.done
	admin.broken = errors.New("no answer")
	in.want("half a scan clears it", in.pass(time.Second), false)
	admin.broken = nil
	in.want("a whole scan clears it", in.pass(time.Second), true)
	in.want("no page is read twice", slices.Equal(admin.asked, []string{"", "k", "k"}), true)
}

func TestAScanFromBeforeVersioningDoesNotCount(t *testing.T) {
	admin := newFakeAdmin()
	admin.bucket.Unversioned = true
	in := inspect(t, admin)
	in.want("a bucket without versioning clears it", in.pass(time.Second), false)
	admin.bucket.Unversioned = false
	admin.pages["k"] = servers.Page{Holding: minio.Holding{Losses: []minio.Loss{minio.StaleCopies}}}
	in.want("a key that was overwritten behind the scan clears it", in.pass(time.Second), false)
	admin.pages["k"] = servers.Page{}
	in.want("it is scanned again at once", in.pass(time.Second), false)
	in.want("its removal is seen", in.pass(rescanRest), true)
}

func TestAChangeStopsTheDrainUntilAllIsQuiet(t *testing.T) {
	admin := newFakeAdmin()
	in := inspect(t, admin)
	in.want("it is cleared", in.pass(time.Second) && in.clear(), true)
	admin.changed("other", minio.LostDeletes)
	in.want("a delete outside the pool stops it", admin.cancels > 0, false)
	admin.changed("b", minio.LostDeletes)
	admin.changed("b", minio.LostDeletes)
	in.want("it is cancelled once", admin.cancels == 1 && !in.isCleared(), true)
	in.want("it can be cleared again at once", in.clear(), false)
	in.want("it goes on too soon", in.pass(quietTime-time.Second), false)
	in.want("it goes on", in.pass(time.Second), true)
}

func TestSettingsThatMinIOStopsTellingAreUnknown(t *testing.T) {
	admin := newFakeAdmin()
	in := inspect(t, admin)
	in.want("it is cleared", in.pass(time.Second), true)
	admin.broken = errors.New("no answer")
	in.want("one failure is borne", in.pass(slowPoll), true)
	in.want("old settings count", in.pass(time.Hour), false)
}

func TestTheGuardCancelsOnlyARunningDrainPastTheSystem(t *testing.T) {
	admin, woken := newFakeAdmin(), 0
	g := newGuard(t.Context(), servers.Drain{Admin: admin}, func() { woken++ })
	admin.state = minio.DrainCancelled
	admin.moving(true)
	admin.state = minio.DrainRunning
	admin.moving(false)
	if admin.cancels > 0 {
		t.Fatal("it cancels too soon")
	}
	more := admin.moving(true)
	watching, fired := g.state()
	if more || watching || !fired || admin.cancels != 1 || woken != 1 {
		t.Errorf("more: %t, watching: %t, fired: %t, cancels: %d, wakes: %d", more, watching, fired, admin.cancels, woken)
	}

	newGuard(t.Context(), servers.Drain{Admin: admin}, nil).stop()
	if admin.moving(true) || admin.cancels != 1 {
		t.Error("a guard that was stopped cancels the drain that follows")
	}
}
