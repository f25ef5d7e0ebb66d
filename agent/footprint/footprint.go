// Package footprint keeps the programs that run beside every server small.
package footprint

import (
	"runtime/debug"
	"time"
)

// trimInterval makes a trim, which takes about a millisecond, cost next to nothing.
const trimInterval = 10 * time.Second

// Keep holds the heap near what is live. That is a megabyte or two, and every pod
// pays for the slack, which the runtime by itself hands back only in part.
func Keep() {
	debug.SetGCPercent(50)
	go func() {
		for range time.Tick(trimInterval) {
			debug.FreeOSMemory()
		}
	}()
}
