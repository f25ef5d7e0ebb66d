package agent

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lockstep.local/lockstep/internal/names"
)

func TestADrainIsCancelledOnlyWhileItsLeaseHasLapsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leases := make(chan string)
		var cancels atomic.Int32
		var stopped atomic.Bool
		go whileLapsed(t.Context(), leases, func() bool { cancels.Add(1); return stopped.Load() })
		want := func(when string, after time.Duration, least, most int32) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if got := cancels.Swap(0); got < least || got > most {
				t.Errorf("%s: %d cancels, want %d to %d", when, got, least, most)
			}
		}
		want("a new pod's server may resume a drain", 3*time.Minute, 70, 80)
		stopped.Store(true)
		want("it has stopped", time.Hour, 1, 1)
		for _, lease := range []string{"1", "2", "3"} {
			leases <- lease
			want("the lease is renewed", names.DrainLease-time.Second, 0, 0)
		}
		leases <- "3"
		want("another annotation has changed", time.Second, 1, 1)
		want("a start may still land", time.Minute, 30, 30)
		leases <- ""
		want("the lease is given back", time.Hour, 1, 1)
	})
}
