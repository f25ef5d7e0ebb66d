package agent

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALoopThatStandsStillIsEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var turns atomic.Uint64
		var hung atomic.Bool
		ticks := make(chan time.Time)
		go watchLoop(ctx, ticks, &turns, func() { hung.Store(true) })
		hangsAfter := func(count int) bool {
			for range count {
				ticks <- time.Now()
				if synctest.Wait(); hung.Load() {
					return true
				}
			}
			return false
		}
		for range 3 {
			turns.Add(1)
			// To the watchdog, a freeze is a long time between two ticks.
			time.Sleep(time.Hour)
			if hangsAfter(hungTicks) {
				t.Fatal("a loop that is slow, or was frozen, is ended")
			}
		}
		if !hangsAfter(1) {
			t.Error("a loop that stands still is not ended")
		}
	})
}
