package volumes

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"lockstep.local/lockstep/internal/minio"
)

// slowServer has one drive, and takes ten seconds and its delay for an audit.
type slowServer struct {
	drive minio.Drive
	seen  int
	delay time.Duration
}

func (s *slowServer) Drives(context.Context) (map[minio.Slot]minio.Drive, error) {
	return map[minio.Slot]minio.Drive{{}: s.drive}, nil
}

func (s *slowServer) SeenDrives(context.Context) (minio.View, error) {
	return minio.View{Seen: s.seen}, nil
}

func (s *slowServer) Audit(ctx context.Context, _ minio.Set, _ func(int64)) (minio.Audit, error) {
	select {
	case <-ctx.Done():
		return minio.Audit{}, ctx.Err()
	case <-time.After(10*time.Second + s.delay):
		return minio.Audit{}, nil
	}
}

func TestAnAuditHoldsOnlyWhileNothingChanges(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(*Witness, *slowServer)
		fresh   bool
	}{
		"nothing":             {func(*Witness, *slowServer) {}, true},
		"a pod restarts":      {func(w *Witness, _ *slowServer) { w.NotePods("other") }, false},
		"a drive is unseen":   {func(_ *Witness, s *slowServer) { s.seen = 0 }, false},
		"a drive is offline":  {func(_ *Witness, s *slowServer) { s.drive.Online = false }, false},
		"a drive must heal":   {func(_ *Witness, s *slowServer) { s.drive.Healing = true }, false},
		"the operator is out": {func(*Witness, *slowServer) { time.Sleep(time.Hour) }, false},
	} {
		for _, at := range []time.Duration{5 * time.Second, 15 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				well := slowServer{drive: minio.Drive{Online: true, Endpoint: "/export"}, seen: 1}
				var w Witness
				server := well
				servers := Servers{Serving: []string{"pod"}, Dial: func(string) (Server, error) { return &server, nil }}
				fresh := func() bool {
					return w.Ask(t.Context(), servers, State{Volumes: []Volume{{Member: true, Path: "/export"}}}, time.Now()).Audits[minio.Set{}].Fresh
				}
				fresh()
				if _, err := w.Audit(t.Context(), servers, minio.Set{}, time.Now()); err != nil || fresh() {
					t.Fatalf("%s: an audit counts before it has ended, or %v", name, err)
				}
				time.Sleep(at)
				c.disturb(&w, &server)
				fresh()
				server.drive, server.seen = well.drive, well.seen
				if time.Sleep(10 * time.Second); fresh() != c.fresh {
					t.Errorf("%s after %v: want fresh to be %t", name, at, c.fresh)
				}
			})
		}
	}
}

func TestSlowAuditsOfSeveralSetsDoNotOutdateEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Witness
		servers := Servers{Serving: []string{"pod"}, Dial: func(string) (Server, error) { return &slowServer{delay: time.Hour}, nil }}
		first, second := minio.Set{}, minio.Set{Index: 1}
		audit := func(set minio.Set) {
			for !w.Mended(set, time.Now()) {
				again, err := w.Audit(t.Context(), servers, set, time.Now())
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(again)
				synctest.Wait()
			}
		}
		audit(first)
		if audit(second); !w.Mended(first, time.Now()) {
			t.Error("the first audit is outdated by the time the second ends")
		}
		time.Sleep(auditShelfLife)
		if audit(second); w.Mended(first, time.Now()) {
			t.Error("an outdated audit counts again")
		}
	})
}
