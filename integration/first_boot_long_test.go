//go:build integration && long

package integration

import (
	"os"
	"path/filepath"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// moveContent empties one folder into another, as binding other volumes would.
func moveContent(t testing.TB, from, to string) {
	t.Helper()
	entries, err := os.ReadDir(from)
	lab.Must(t, err)
	for _, entry := range entries {
		lab.Run(t, "mv", filepath.Join(from, entry.Name()), to)
	}
}

// blankOut leaves the claims' volumes blank.
func blankOut(tn *lab.Tenant, claims ...string) (giveBack func()) {
	kept := map[string]string{}
	for _, claim := range claims {
		kept[claim] = tn.T.TempDir()
		moveContent(tn.T, tn.VolumeDir(claim), kept[claim])
	}
	return func() {
		for claim, dir := range kept {
			moveContent(tn.T, dir, tn.VolumeDir(claim))
		}
	}
}

func waitUntilRead(tn *lab.Tenant, data blobs) {
	tn.T.Helper()
	tn.WaitReady()
	lab.Eventually(tn.T, "the Service answers", func() error { _, _, err := tn.Fetch(lab.Service, "/"); return err })
	data.verify()
}

func TestLongFirstBootWithOneDrive(t *testing.T) {
	t.Parallel()
	const claim = "data0-store-a-0"
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	tn.Object.Spec.SubPath = "/data"
	lab.Must(t, os.Chmod(tn.VolumeDir(claim), 0o755))
	wantRefused(tn, func() { tn.Create() }, "PVC "+claim, "/export", "cannot be written")
	lab.Must(t, os.Chmod(tn.VolumeDir(claim), 0o777))
	tn.WaitReady()
	lab.Eventually(t, "the Service answers", func() error { _, _, err := tn.Fetch(lab.Service, "/"); return err })
	data := newBlobs(tn)
	data.put("kept", 1<<10)

	removeTenant(tn)
	unstamp(tn)
	tn.Object.Spec.SubPath = ""
	wantRefused(tn, func() { tn.Create() }, "PVC "+claim+" holds a MinIO store in /data")
	wantUnformatted(tn, claim, "")
	removeTenant(tn)
	tn.Object.Spec.SubPath = "/data"
	waitUntilRead(tn.Create(), data)
}

func TestLongAPodOnABlankVolumeFormatsNothing(t *testing.T) {
	t.Parallel()
	const claim = "data0-store-a-0"
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1)).Start()
	data := newBlobs(tn)
	data.put("kept", 1<<10)
	admit := tn.KeepUnscheduled("store-a-0")
	tn.KillPod("store-a-0")
	giveBack := blankOut(tn, claim)
	wantRefused(tn, admit, "has held data", "PVC "+claim)
	wantUnformatted(tn, claim, "")
	giveBack()
	waitUntilRead(tn, data)
}

func TestLongFirstBootOverAnErasureSet(t *testing.T) {
	t.Parallel()
	claims := []string{"data0-store-a-0", "data0-store-a-1", "data1-store-a-0", "data1-store-a-1"}
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2)).Start()
	data := newBlobs(tn)
	data.put("kept", 1<<10)
	step := inOrder(t, tn)

	step("drives in the wrong order", func(t *testing.T, tn *lab.Tenant) {
		removeTenant(tn)
		swap := func() {
			aside, one, other := t.TempDir(), tn.VolumeDir(claims[1]), tn.VolumeDir(claims[2])
			moveContent(t, one, aside)
			moveContent(t, other, one)
			moveContent(t, aside, other)
		}
		swap()
		wantRefused(tn, func() { tn.Create() }, "PVC "+claims[1]+" holds the drive that belongs in "+claims[2])
		removeTenant(tn)
		swap()
	})

	step("blank drives under a stamp", func(_ *testing.T, tn *lab.Tenant) {
		giveBack := blankOut(tn, claims...)
		wantRefused(tn, func() { tn.Create() }, "has held data", claims[0], claims[3], v2.AcceptBlankDrivesAnnotation)
		wantUnformatted(tn, claims[0], "")
		removeTenant(tn)
		giveBack()
	})

	step("too few drives left, and no stamp", func(_ *testing.T, tn *lab.Tenant) {
		unstamp(tn)
		giveBack := blankOut(tn, claims[1:]...)
		wantRefused(tn, func() { tn.Create() }, "has held data", claims[1], claims[2], claims[3])
		removeTenant(tn)
		giveBack()
	})

	healed := func(tn *lab.Tenant, claim string) {
		lab.Eventually(tn.T, claim+" has healed", func() error {
			found, err := filepath.Glob(filepath.Join(tn.VolumeDir(claim), "*", "kept", "xl.meta"))
			lab.Must(tn.T, err)
			return lab.Equal("shards", len(found), 1)
		})
	}
	step("one replaced drive boots and heals", func(_ *testing.T, tn *lab.Tenant) {
		blankOut(tn, claims[3])
		tn.Create().WaitReady()
		healed(tn, claims[3])
	})

	step("so does a pod whose drives are all replaced", func(_ *testing.T, tn *lab.Tenant) {
		admit := tn.KeepUnscheduled("store-a-0")
		tn.KillPod("store-a-0")
		blankOut(tn, claims[0], claims[2])
		admit()
		healed(tn, claims[0])
	})
	waitUntilRead(tn, data)
}

func TestLongFirstBootNamesAnUnwritableDrive(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 4))
	lab.Must(t, os.Chmod(tn.VolumeDir("data2-store-a-0"), 0o755))
	wantRefused(tn, func() { tn.Create() }, "PVC data2-store-a-0", "/export2", "cannot be written")
	wantUnformatted(tn, "data0-store-a-0", "")

	lab.Must(t, os.Chmod(tn.VolumeDir("data2-store-a-0"), 0o777))
	tn.WaitReady()
}
