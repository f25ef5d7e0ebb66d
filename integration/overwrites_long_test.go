//go:build integration && long

package integration

import (
	"context"
	"sync"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	"lockstep.local/lockstep/protocol"
)

// Without versioning, an overwrite replaces the old content drive by drive. On 4 x 4 a
// stop in the middle of that leaves too few shards of either, and the key is lost.
func TestLongARoundLosesNoKeyThatIsBeingOverwritten(t *testing.T) {
	lab.Serial(t)
	const rounds, writers = 4, 16
	tn := lab.NewTenant(t, lab.Pool("a", 4, 4)).Start()
	l := tn.NewLoad()
	for range rounds {
		keys := l.Keys(load.Unversioned, writers)
		lab.Must(t, l.Put(t.Context(), keys...))
		var writing sync.WaitGroup
		changing, changed := context.WithCancel(t.Context())
		for _, key := range keys {
			// A writer gives up at its first failure, since a further put would cover up the loss.
			writing.Go(func() {
				for changing.Err() == nil && l.Put(t.Context(), key) == nil {
				}
			})
		}
		old, c := tn.Record().Committed, configChange(tn)
		c.edit()
		awaitRecord(tn, "the change is committed", func(r protocol.Record) bool { return !r.Committed.Is(old) })
		changed()
		writing.Wait()
		// A key that is lost may keep the tenant from turning Ready, so the first check does not wait for that.
		awaitRecord(tn, "the change is verified", func(r protocol.Record) bool { return r.Verified.Is(r.Committed) })
		tn.WaitAllDrivesSeen()
		l.FinishUnhealed()
		c.await(tn)
		l.Check(lab.Service)
	}
}
