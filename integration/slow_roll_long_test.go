//go:build integration && long

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// slowStart is longer than a pod's stop and start together otherwise take.
const slowStart = 15 * time.Second

// slowImage has a server that is slow to start once its drive is formatted.
func slowImage(t *testing.T) string {
	busybox, err := os.ReadFile(filepath.Join(os.Getenv("LAB_BIN"), "busybox"))
	lab.Must(t, err)
	script := fmt.Sprintf(`#!/bin/busybox sh
if [ "$1" != --version ] && [ -d /export/.minio.sys ]; then /bin/busybox sleep %.0f; fi
exec -a %s /opt/server "$@"
`, slowStart.Seconds(), lab.MinIOBinary)
	return lab.LoadFiles(t, "lab.local/slow:1", map[string][]byte{
		"/bin/busybox": busybox, lab.MinIOBinary: []byte(script), "/opt/server": lab.MinIORelease(t, lab.MinIO2025January),
	})
}

func TestLongRollOfSlowServers(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1))
	tn.Object.Spec.Image = slowImage(t)
	tn.Start()
	waitEvictable(tn, "store-a-0")
	load, before := tn.StartLoad(), podsNow(tn)

	tn.Edit(func(tenant *v2.Tenant) {
		tenant.Spec.Pools[0].Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")}
	})
	awaitRoll(tn, before)
	load.FinishWithoutFailures()
	for _, pod := range tn.Pods() {
		if ready := readyAt(pod).Sub(pod.CreationTimestamp.Time); ready < slowStart {
			t.Errorf("%s was ready after %v, so its start was not slow", pod.Name, ready)
		}
	}
}

func readyAt(pod corev1.Pod) time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

func TestLongAFailedDriveHoldsEvictions(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2)).Start()
	waitEvictable(tn, "store-a-0")
	before, drive := tn.Snapshot(), tn.VolumeDir("data1-store-a-1")

	lab.Must(t, os.Chmod(drive, 0))
	tn.WaitCondition(v2.ConditionEvictionsHeld, "1 of its 4 drives")
	lab.Must(t, lab.Equal("the pod of that drive is ready", lab.IsReady(tn.Pod("store-a-1")), true))
	if err := evict(tn, "store-a-0", client.DryRunAll); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("an eviction beside a failed drive gave %v", err)
	}
	lab.Must(t, os.Chmod(drive, 0o777))
	waitEvictable(tn, "store-a-0")
	lab.Must(t, before.Restarted(0))
}
