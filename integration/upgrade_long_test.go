//go:build integration && long

package integration

import (
	"strings"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestLongUpgradeFromFebruary2024(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1))
	tn.Object.Spec.Image = lab.LoadImage(t, "lab.local/february:1", lab.MinIORelease(t, lab.MinIO2024February))
	tn.Start()
	tn.Change(func() { tn.SetConfig(lab.PublicMetrics) })
	lab.Must(t, runRelease(tn, lab.MinIO2024February))
	upgrade(tn, lab.MinIOImage)
}

func TestLongUpgradeSixteenServers(t *testing.T) {
	lab.Serial(t)
	tn := lab.NewTenant(t, lab.Pool("a", 16, 1))
	tn.Object.Spec.Image = lab.LoadImage(t, "lab.local/sixteen:1", lab.MinIORelease(t, lab.MinIO2024December))
	upgrade(tn.Start(), lab.MinIOImage)
}

// digestOf returns the reference by content of an image that the node has.
func digestOf(t *testing.T, tag string) string {
	t.Helper()
	fields := strings.Fields(strings.Split(lab.Run(t, "ctr", "-n", "k8s.io", "images", "list", "name=="+tag), "\n")[1])
	return "@" + fields[2]
}

func TestLongAPodRejoinsAtAnyMomentOfAnUpgrade(t *testing.T) {
	old := lab.LoadImage(t, "lab.local/rejoin:old", lab.MinIORelease(t, lab.MinIO2024December))
	next := lab.LoadImage(t, "lab.local/rejoin:next", lab.MinIORelease(t, lab.MinIO2025January))
	next += digestOf(t, next)
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2))
	tn.Object.Spec.Image, tn.Object.Spec.Restart = old, &v2.Restart{Policy: v2.RestartManual}
	first := tn.Start().WaitReady()
	load := tn.StartLoad()
	setImage(tn, next)
	proposal := tn.WaitProposed(first)
	tn.WaitApplied(proposal.Proposed)

	// The frozen agent keeps the round from opening until the operator is gone.
	thaw := tn.FreezeAgent("store-a-0")
	tn.Annotate(v2.ApproveAnnotation, proposal.ProposedID)
	lab.Eventually(t, "the approval is in the record", func() error { return lab.Equal("waits", tn.Record().AwaitsApproval, false) })
	startOperator := lab.StopOperator(t)
	tn.ReplacePod("store-a-1")
	lab.Must(t, runRelease(tn, lab.MinIO2024December))
	thaw()
	lab.Eventually(t, "the image is verified", func() error { return lab.Equal("image", tn.Record().Verified.Image, next) })

	// The template still names the old image.
	pod := tn.ReplacePod("store-a-0")
	lab.Must(t, lab.Equal("image", pod.Spec.Containers[0].Image, old))
	lab.Must(t, runRelease(tn, lab.MinIO2025January))

	startOperator()
	lab.Eventually(t, "the pods have rolled", func() error { return podsName(tn, next) })
	tn.WaitReady()
	load.Finish()
}

func TestLongAMovedTagUpgradesNothing(t *testing.T) {
	t.Parallel()
	tag := lab.LoadImage(t, "lab.local/moving:latest", lab.MinIORelease(t, lab.MinIO2024December), "MOVING=1")
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2))
	tn.Object.Spec.Image = tag
	tn.Start()
	lab.LoadImage(t, tag, lab.MinIORelease(t, lab.MinIO2025January), "MOVING=2")
	pod := tn.ReplacePod("store-a-1")
	lab.Must(t, lab.Equal("containers that fetch the old binary", len(pod.Spec.EphemeralContainers), 1))
	lab.Must(t, runRelease(tn, lab.MinIO2024December))

	byDigest := "lab.local/moving" + digestOf(t, tag)
	tn.Change(func() { setImage(tn, byDigest) })
	lab.Must(t, podsName(tn, byDigest))
	lab.Must(t, runRelease(tn, lab.MinIO2025January))
}
