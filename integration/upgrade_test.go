//go:build integration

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

// upgrade checks that a new image costs one round, and a roll that fails no request.
func upgrade(tn *lab.Tenant, image string) {
	t := tn.T
	t.Helper()
	load, before, rounds := tn.StartLoad(), tn.Snapshot(), tn.Record().Last.Number
	setImage(tn, image)
	lab.Eventually(t, "the image is committed", func() error { return lab.Equal("image", tn.Record().Committed.Image, image) })
	// This keeps the roll back, so that the switch can be judged by itself.
	tn.Annotate(v2.PausedAnnotation, "true")
	lab.Eventually(t, "the image is verified", func() error { return lab.Equal("image", tn.Record().Verified.Image, image) })
	lab.Must(t, runRelease(tn, lab.MinIO2025January))
	lab.Must(t, before.Restarted(1))
	load.Finish()

	load = tn.StartLoad()
	tn.Annotate(v2.PausedAnnotation, "")
	lab.Within(t, 2*lab.Patience, "the pods have rolled", func() error { return podsName(tn, image) })
	tn.WaitReady()
	load.FinishWithoutFailures()
	lab.Must(t, runRelease(tn, lab.MinIO2025January))
	lab.Must(t, lab.Equal("rounds", tn.Record().Last.Number, rounds+1))
}

func TestUpgradeMinIO(t *testing.T) {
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
