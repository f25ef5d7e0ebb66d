//go:build integration && long

package integration

import (
	"testing"

	"lockstep.local/lockstep/integration/lab"
)

func TestUpgradeFromFebruary2024(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1))
	tn.Object.Spec.Image = lab.LoadImage(t, "lab.local/february:1", lab.MinIORelease(t, lab.MinIO2024February))
	tn.Start()
	tn.Change(func() { tn.SetConfig(lab.PublicMetrics) })
	lab.Must(t, runRelease(tn, lab.MinIO2024February))
	upgrade(tn, lab.MinIOImage)
}

func TestUpgradeSixteenServers(t *testing.T) {
	lab.Serial(t)
	tn := lab.NewTenant(t, lab.Pool("a", 16, 1))
	tn.Object.Spec.Image = lab.LoadImage(t, "lab.local/sixteen:1", lab.MinIORelease(t, lab.MinIO2024December))
	upgrade(tn.Start(), lab.MinIOImage)
}
