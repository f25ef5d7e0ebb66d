//go:build integration

package integration

import (
	"path/filepath"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestOnePoolTakesThePlaceOfAnother(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 4))
	// The slow uploads are silent for a whole audit, and by default MinIO ends a connection after 30 s of silence.
	tn.Config = []string{"export MINIO_IDLE_TIMEOUT=10m"}
	tn.Start()
	load, slow := tn.NewLoadOf(drainable), newBlobs(tn)
	lab.Must(t, load.Fill(t.Context(), 20))
	tn.Change(func() { appendPools(tn, lab.Pool("b", 2, 2)) })
	lab.Must(t, serversList(tn, "a", "b"))
	starts := tn.Starts()

	setDecommission(tn, "a", true)
	waitRefused(tn, "in bucket blobs, load (", v2.WriteOnceAnnotation)
	lab.Must(t, poolIsOpen(tn, "a"))

	finish := slow.beginUploads("store-b-0", 24)
	allowDrain(tn)
	waitForUploads(tn, "store-b-0")
	load.Start()
	finish()
	late, err := filepath.Glob(filepath.Join(tn.VolumeDir("data0-store-a-0"), blobBucket, "slow-*"))
	lab.Must(t, err)
	lab.Must(t, lab.Equal("uploads landed in the pool that is closed", len(late) > 0, true))

	waitPoolGone(tn, "a")
	lab.Must(t, serversList(tn, "b"))
	lab.Must(t, startedOnceSince(tn, starts))
	slow.verify()
	load.Finish()
}
