//go:build integration && long

package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

func setImage(tn *lab.Tenant, image string) {
	tn.T.Helper()
	tn.Edit(func(t *v2.Tenant) { t.Spec.Image = image })
}

// runRelease checks what every server says of its own release.
func runRelease(tn *lab.Tenant, release string) error {
	info, err := tn.Admin(tn.PodNames()[0]).ServerInfo(context.Background())
	if err != nil {
		return err
	}
	for _, server := range info.Servers {
		if day := release[len("RELEASE."):][:len("2006-01-02")]; !strings.Contains(server.Version, day) {
			return fmt.Errorf("%s runs %q, want %s", server.Endpoint, server.Version, day)
		}
	}
	return lab.Equal("servers", len(info.Servers), len(tn.PodNames()))
}

func podsName(tn *lab.Tenant, image string) error {
	for _, pod := range tn.Pods() {
		if err := lab.Equal(pod.Name+"'s image", pod.Spec.Containers[0].Image, image); err != nil {
			return err
		}
	}
	return nil
}

// switchImage checks that a new image costs one restart of each server. It leaves the tenant paused, before its roll.
func switchImage(tn *lab.Tenant, image string) lab.Load {
	t := tn.T
	t.Helper()
	tn.WaitAllDrivesSeen()
	load, before := tn.StartLoad(), tn.Snapshot()
	setImage(tn, image)
	lab.Within(t, 2*lab.Patience, "the image is committed", func() error { return lab.Equal("image", tn.Record().Committed.Image, image) })
	tn.Annotate(v2.PausedAnnotation, "true")
	lab.Eventually(t, "the image is verified", func() error { return lab.Equal("image", tn.Record().Verified.Image, image) })
	tn.WaitAllDrivesSeen()
	lab.Must(t, runRelease(tn, lab.MinIO2025January))
	lab.Must(t, before.Restarted(1))
	load.FinishUnhealed()
	return load
}

// upgrade checks that a new image costs one round, and a roll that fails no request.
func upgrade(tn *lab.Tenant, image string) {
	t := tn.T
	t.Helper()
	rounds := tn.Record().Last.Number
	switched := switchImage(tn, image)

	load := tn.StartLoad()
	tn.Annotate(v2.PausedAnnotation, "")
	lab.Within(t, 2*lab.Patience, "the pods have rolled", func() error { return podsName(tn, image) })
	tn.WaitReady()
	load.FinishWithoutFailures()
	switched.Check(lab.Service)
	lab.Must(t, runRelease(tn, lab.MinIO2025January))
	lab.Must(t, lab.Equal("rounds", tn.Record().Last.Number, rounds+1))
}

func TestLongUpgradeMinIO(t *testing.T) {
	t.Parallel()
	// Each image presets a variable that servers compare, as MinIO's own images do.
	old := lab.LoadImage(t, "lab.local/upgrade:old", lab.MinIORelease(t, lab.MinIO2024December), "MINIO_UPDATE_MINISIGN_PUBKEY=old")
	rebuilt := lab.LoadImage(t, "mirror.lab.local:5000/team/s3:our-build.7", lab.MinIORelease(t, lab.MinIO2025January), "MINIO_UPDATE_MINISIGN_PUBKEY=new")
	broken := lab.LoadImage(t, "lab.local/upgrade:broken", []byte("not a program"))
	pool := lab.Pool("a", 4, 1)
	pool.ContainerSecurityContext = &corev1.SecurityContext{ReadOnlyRootFilesystem: new(true)}
	tn := lab.NewTenant(t, pool)
	tn.Object.Spec.Image = old
	tn.Start()
	lab.Must(t, runRelease(tn, lab.MinIO2024December))

	t.Run("an image that cannot be pulled or run costs no request", func(t *testing.T) {
		tn := tn.In(t)
		load, before := tn.StartLoad(), tn.Starts()
		for image, cause := range map[string]string{"lab.local/upgrade:absent": "cannot pull", broken: "--version failed"} {
			setImage(tn, image)
			tn.WaitCondition(v2.ConditionStalled, status.ImageUnusable, image, cause)
		}
		setImage(tn, old)
		tn.WaitReady()
		load.FinishWithoutFailures()
		lab.Must(t, lab.Equal("starts", fmt.Sprint(tn.Starts()), fmt.Sprint(before)))
	})
	t.Run("one pause, then a roll", func(t *testing.T) { upgrade(tn.In(t), rebuilt) })
}

func TestLongUpgradeFromFebruary2024(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1))
	tn.Object.Spec.Image = lab.LoadImage(t, "lab.local/february:1", lab.MinIORelease(t, lab.MinIO2024February))
	tn.Start()
	tn.Change(func() { tn.SetConfig(lab.PublicMetrics) })
	tn.WaitAllDrivesSeen()
	lab.Must(t, runRelease(tn, lab.MinIO2024February))
	upgrade(tn, lab.MinIOImage)
}

// The switch is what grows with the tenant. Of the roll, which only takes longer, this sees the first pod.
func TestLongUpgradeSixteenServers(t *testing.T) {
	lab.Serial(t)
	tn := lab.NewTenant(t, lab.Pool("a", 16, 1))
	tn.Object.Spec.Image = lab.LoadImage(t, "lab.local/sixteen:1", lab.MinIORelease(t, lab.MinIO2024December))
	tn.Create()
	lab.Within(t, 2*lab.Patience, "the tenant has booted", func() error { return lab.HasCondition(tn.Get(), v2.ConditionReady) })
	switchImage(tn, lab.MinIOImage)

	load, before, rounds := tn.StartLoad(), podsNow(tn), tn.Record().Last.Number
	tn.Annotate(v2.PausedAnnotation, "")
	lab.Eventually(t, "the first pod is back, and the second goes", func() error { return lab.Equal("gone", before.gone(tn), 2) })
	lab.Must(t, lab.Equal("failed requests", load.FinishUnhealed().Failed, 0))
	lab.Must(t, lab.Equal("image", tn.Pod("store-a-15").Spec.Containers[0].Image, lab.MinIOImage))
	lab.Must(t, lab.Equal("rounds", tn.Record().Last.Number, rounds))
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
