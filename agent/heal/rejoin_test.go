package heal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"lockstep.local/lockstep/internal/minio"
)

const returning = "a-1"

// servingPeers stands in for the MinIO of the pods that stayed.
type servingPeers struct {
	*erasureSet
	events          chan minio.Write
	down, lockedOut atomic.Bool
	// listing, if set, takes the place of a listing's answer.
	listing  func(context.Context) error
	listings atomic.Int32
}

func newServingPeers(t *testing.T) *servingPeers {
	return &servingPeers{erasureSet: newErasureSet(t, 4, 4, 4), events: make(chan minio.Write)}
}

// overwrite makes a new null version on all drives but those of the pod that is away.
func (s *servingPeers) overwrite(key, away string) minio.Write {
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	s.nullTime = time.Now().UnixNano()
	s.mu.Unlock()
	s.write(key, 0, "", away)
	time.Sleep(time.Millisecond)
	return minio.Write{Bucket: "b", Key: key, Modified: s.nullTime}
}

func (s *servingPeers) WriteHealth(context.Context) error {
	if s.down.Load() {
		return errNoWrites
	}
	return nil
}

func (s *servingPeers) ConnectedDrives(context.Context) ([]string, error) { return nil, nil }

func (s *servingPeers) Listen(ctx context.Context) (iter.Seq[minio.Write], error) {
	if s.lockedOut.Load() {
		return nil, minio.ErrLockedOut
	}
	return func(yield func(minio.Write) bool) {
		for {
			select {
			case w := <-s.events:
				yield(w)
			case <-ctx.Done():
				return
			}
		}
	}, nil
}

func (s *servingPeers) ListWrites(ctx context.Context, _ time.Time, visit func([]minio.Write) error) error {
	if s.listings.Add(1); s.listing != nil {
		return s.listing(ctx)
	}
	var writes []minio.Write
	s.mu.Lock()
	for key, f := range s.files[0] {
		writes = append(writes, minio.Write{Bucket: "b", Key: key, Modified: f.nullTime})
	}
	s.mu.Unlock()
	return visit(writes)
}

func (s *servingPeers) Serves(_ context.Context, w minio.Write) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	newer := slices.DeleteFunc(s.holders(w.Key, 0), func(position int) bool { return s.files[position][w.Key].nullTime < w.Modified })
	return len(newer) >= s.needed, nil
}

// rejoin returns when the server may start.
func (s *servingPeers) rejoin() error { return s.rejoinPast(func(string) error { return nil }) }

// rejoinPast is rejoin over a network that has the given fault on the way to a pod.
func (s *servingPeers) rejoinPast(fault func(pod string) error) error {
	ready := make(chan error)
	tenant := Tenant{Pools: s.pools, Dial: func(_ context.Context, pod string) (Peer, error) { return s, fault(pod) }}
	go s.healers[returning].Rejoin(s.t.Context(), tenant, func(_ Peer, err error) { ready <- err })
	return <-ready
}

func (s *servingPeers) wantCopies(key string, want int) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	got := 0
	for drive := range s.pools[0].Drives {
		if s.files[pod{s.erasureSet, returning}.position(drive)][key] != nil {
			got++
		}
	}
	if got != want {
		s.t.Errorf("the pod has %d copies of %q, not %d", got, key, want)
	}
}

func TestOnlySupersededCopiesAreDropped(t *testing.T) {
	for _, gossip := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			s := newServingPeers(t)
			var overwritten []string
			for i := range 2*batchSize + 1 {
				overwritten = append(overwritten, fmt.Sprint("overwritten-", i))
			}
			kept := []string{"untouched", "with another version", "written halfway"}
			for _, key := range slices.Concat(overwritten, kept) {
				s.overwrite(key, "")
			}
			s.write("with another version", 1, "", "")
			time.Sleep(time.Hour)
			for _, key := range append(slices.Clone(overwritten), "with another version") {
				s.overwrite(key, returning)
			}
			// Each peer has it on the drive that is walked, and on no other.
			s.nullTime = time.Now().UnixNano()
			for _, name := range []string{"a-0", "a-2", "a-3"} {
				s.put(pod{s.erasureSet, name}.position(0), "written halfway", 0, "")
			}
			if !gossip {
				s.cut = returning
			}

			if err := s.rejoin(); err != nil || (s.listings.Load() == 0) != gossip {
				t.Errorf("gossip %t: %v, after %d listings", gossip, err, s.listings.Load())
			}
			for _, key := range overwritten {
				s.wantCopies(key, 0)
			}
			s.wantCopies("untouched", 4)
			s.wantCopies("written halfway", 4)
			// Only the peers' agents can show that its other version is safe without these copies.
			s.wantCopies("with another version", map[bool]int{true: 0, false: 4}[gossip])
		})
	}
}

func TestCopiesWithFormerTagsAreHiddenUnlessAVersionNeedsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServingPeers(t)
		for _, key := range []string{"tagged", "tagged later", "tagged on all", "tagged during the catch-up", "with one more version", "needed"} {
			s.write(key, 1, "old", "")
		}
		s.write("needed", 2, "", "a-3")
		time.Sleep(time.Hour)
		s.write("tagged", 1, "new", returning)
		s.write("needed", 1, "new", returning)
		s.write("with one more version", 2, "", returning)
		if err := s.rejoin(); err != nil {
			t.Fatal(err)
		}
		tag := func(key, away string) {
			s.write(key, 1, "new", away)
			s.events <- minio.Write{Bucket: "b", Key: key, Modified: time.Now().UnixNano(), Attributes: true}
			synctest.Wait()
		}
		tag("tagged later", returning)
		tag("tagged on all", "")
		s.ask(time.Now().Add(time.Second))
		tag("tagged during the catch-up", returning)
		for key, copies := range map[string]int{"tagged": 0, "tagged later": 0, "tagged on all": 4, "tagged during the catch-up": 4, "with one more version": 4, "needed": 4} {
			s.wantCopies(key, copies)
		}
	})
}

func TestWritesThatEndAfterTheSearchAreFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServingPeers(t)
		for _, key := range []string{"missed", "received", "a/b"} {
			s.overwrite(key, "")
		}
		if err := s.rejoin(); err != nil {
			t.Fatal(err)
		}
		s.events <- s.overwrite("missed", returning)
		// The clock of the server that took the earlier write is ahead.
		earlier := s.overwrite("received", returning)
		earlier.Modified += int64(time.Minute)
		s.overwrite("received", "")
		s.events <- earlier
		s.events <- minio.Write{Bucket: "b", Key: "a//b", Modified: earlier.Modified}
		// One peer has taken the drives back, and another has not.
		s.overwrite("missed after the return", "")
		s.events <- s.overwrite("missed after the return", returning)
		synctest.Wait()
		s.wantCopies("missed", 0)
		s.wantCopies("missed after the return", 0)
		s.wantCopies("received", 4)
		s.wantCopies("a/b", 4)
	})
}

func TestNothingKeepsAServerFromATenantThatNeedsIt(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*servingPeers)
		warns   bool
	}{
		"no write quorum":    {func(s *servingPeers) { s.down.Store(true) }, false},
		"root is locked out": {func(s *servingPeers) { s.lockedOut.Store(true) }, true},
		"the listing fails":  {func(s *servingPeers) { s.listing = func(context.Context) error { return errors.New("no") } }, true},
		"a second server fails during the search": {func(s *servingPeers) {
			s.listing = func(ctx context.Context) error {
				s.down.Store(true)
				<-ctx.Done()
				return ctx.Err()
			}
		}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newServingPeers(t)
			s.overwrite("key", "")
			s.cut = returning
			c.arrange(s)
			began := time.Now()
			if err := s.rejoin(); (err != nil) != c.warns || time.Since(began) > rejoinAttempts*(agentWait+healthInterval) {
				t.Errorf("%s: %v, after %v", name, err, time.Since(began))
			}
		})
	}
}

func TestAServerWaitsWhileSilentPeersMayBeTakingWrites(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	for name, c := range map[string]struct {
		// The fault of a-0 is first, unless that is nil.
		fault, first error
		waits        bool
	}{
		"a timeout":             {fault: context.DeadlineExceeded, waits: true},
		"no route to a host":    {fault: &net.OpError{Op: "dial", Err: syscall.EHOSTUNREACH}, waits: true},
		"no network":            {fault: &net.OpError{Op: "dial", Err: syscall.ENETUNREACH}, waits: true},
		"DNS fails":             {fault: &net.DNSError{IsTemporary: true}, waits: true},
		"the pods are gone":     {fault: &net.DNSError{IsNotFound: true}},
		"the servers are down":  {fault: refused},
		"too few are left over": {fault: context.DeadlineExceeded, first: refused},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newServingPeers(t)
			s.overwrite("key", "")
			s.overwrite("key", returning)
			mended := time.Now().Add(time.Hour)
			err := s.rejoinPast(func(pod string) error {
				switch {
				case time.Now().After(mended):
					return nil
				case pod == "a-0" && c.first != nil:
					return c.first
				}
				return c.fault
			})
			if waited := time.Now().After(mended); err != nil || waited != c.waits {
				t.Errorf("%s: it waited: %t, with %v", name, waited, err)
			}
			if c.waits {
				s.wantCopies("key", 0)
			}
		})
	}
}
