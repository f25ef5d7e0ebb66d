//go:build integration && long

package integration

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

// filled starts a tenant and writes some objects to all its drives.
func filled(tn *lab.Tenant) lab.Load {
	tn.T.Helper()
	tn.Start()
	waitEvictable(tn, "store-a-0")
	load := tn.NewLoad()
	lab.Must(tn.T, load.Fill(context.Background(), 40))
	return load
}

func TestLongVolumesMoveWithANewImageAndConfig(t *testing.T) {
	t.Parallel()
	class, pool := lab.NewStorageClass(t, false), lab.Pool("a", 3, 1)
	tn := lab.NewTenant(t, pool)
	tn.Object.Spec.Image = lab.LoadImage(t, "lab.local/disks:old", lab.MinIORelease(t, lab.MinIO2024December))
	load := filled(tn)
	old := oldClaims(tn.Claims())

	tn.SetConfig(lab.PublicMetrics)
	tn.Edit(func(tenant *v2.Tenant) {
		tenant.Spec.Image, tenant.Spec.Pools[0] = lab.MinIOImage, movingTo(pool, class, "2Gi")
	})
	awaitReplacement(tn, old, 3)
	lab.Must(t, errors.Join(volumesAre(tn, class, "2Gi"), podsName(tn, lab.MinIOImage), runRelease(tn, lab.MinIO2025January), tn.MetricsAnswer(200)))
	// All servers start together on nothing but rebuilt drives.
	tn.Change(func() { tn.SetConfig() })
	load.Finish()
}

func TestLongVolumeWaitsForTheLastToHeal(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2))
	tn.Config = []string{"_MINIO_AUTO_DRIVE_HEALING=off"}
	load := filled(tn)
	old := oldClaims(tn.Claims())

	tn.Kubectl("annotate", "pvc", "data0-store-a-1", "data1-store-a-1", volumes.ReplaceAnnotation+"=true")
	lab.Within(t, 2*lab.Patience, "the heal is reported as stalled", func() error {
		return lab.HasCondition(tn.Get(), v2.ConditionStalled, status.HealStalled, "PVC data0-store-a-1 has not begun", "PVC data1-store-a-1 is next, held by check LastVolumeHealed")
	})
	lab.Must(t, lab.Equal("replaced", len(old.gone(tn)), 1))
	if err := evict(tn, "store-a-0", client.DryRunAll); !apierrors.IsTooManyRequests(err) {
		t.Errorf("an eviction beside an empty drive gave %v", err)
	}
	tn.SetConfig()
	awaitReplacement(tn, old, 2)
	load.Finish()
}

func TestLongVolumesThatAreSlowToGoOrLost(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1))
	load := filled(tn)
	objects := objectsOn(tn, "data0-store-a-0")

	t.Run("a finalizer holds the old claim", func(t *testing.T) {
		tn := tn.In(t)
		const claim = "data0-store-a-1"
		old := oldClaims(tn.Claims())
		tn.Kubectl("patch", "pvc", claim, "--type", "json", "--patch", `[{"op":"add","path":"/metadata/finalizers/-","value":"example.com/hold"}]`)
		tn.Kubectl("annotate", "pvc", claim, volumes.ReplaceAnnotation+"=true")
		tn.WaitCondition(v2.ConditionReconciling, claim+" is deleted", "finalizers are example.com/hold")
		lab.Consistently(t, 5*time.Second, "the operator waits", func() error { return statusSays(tn, claim+" is deleted") })
		tn.Kubectl("patch", "pvc", claim, "--type", "merge", "--patch", `{"metadata":{"finalizers":null}}`)
		awaitReplacement(tn, old, 1)
		lab.Must(t, holdsAll(tn, claim, objects))
	})

	t.Run("a lost claim is repaired while a roll waits for it", func(t *testing.T) {
		tn := tn.In(t)
		const claim = "data0-store-a-0"
		tn.Annotate(v2.PausedAnnotation, "true")
		tn.Kubectl("rollout", "restart", "statefulset/store-a")
		tn.WaitCondition(v2.ConditionReconciling, "NotPaused")
		before := podsNow(tn)
		tn.Delete(claim, &corev1.PersistentVolumeClaim{})
		tn.DeletePod("store-a-0")
		tn.Annotate(v2.PausedAnnotation, "")
		tn.WaitCondition(v2.ConditionReconciling, "PVC "+claim, "pod store-a-3 is next, held by check LastVolumeHealed")
		lab.Eventually(t, "the roll begins", func() error { return lab.Equal("pods gone", before.gone(tn), 2) })
		lab.Must(t, holdsAll(tn, claim, objects))
		awaitRoll(tn, before)
	})
	load.Finish()
}

func TestLongVolumesThatCannotBeHad(t *testing.T) {
	t.Parallel()
	pool := lab.Pool("a", 3, 1)
	tn := lab.NewTenant(t, pool)
	load := filled(tn)
	old := oldClaims(tn.Claims())

	setOnlyPool(tn, movingTo(pool, lab.StorageClass, "256Ki"))
	tn.WaitCondition(v2.ConditionStalled, status.ReplacementRefused, "DataFits")
	lab.Must(t, lab.Equal("replaced", len(old.gone(tn)), 0))

	setOnlyPool(tn, movingTo(pool, "unbindable", "1Gi"))
	tn.WaitCondition(v2.ConditionReconciling, "PVC data0-store-a-2 is new and not bound", "LastVolumeHealed")
	lab.Consistently(t, 10*time.Second, "the move stops at the first server", func() error { return lab.Equal("replaced", len(old.gone(tn)), 1) })

	setOnlyPool(tn, movingTo(pool, lab.StorageClass, "1Gi"))
	awaitReplacement(tn, old, 1)
	lab.Must(t, volumesAre(tn, lab.StorageClass, "1Gi"))
	load.Finish()
}

// The standard parity of two could rebuild the drive. One object's own cannot.
func TestLongVolumeThatHoldsTheOnlyShard(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 4))
	tn.Config = []string{"MINIO_STORAGE_CLASS_RRS=EC:0"}
	load := tn.Start().NewLoad()
	lab.Must(t, load.Fill(context.Background(), 10))
	old := oldClaims(tn.Claims())
	tn.MC("cp", "--storage-class", "REDUCED_REDUNDANCY", "main_test.go", "lab/load/fragile")

	tn.Kubectl("annotate", "pvc", "data2-store-a-0", volumes.ReplaceAnnotation+"=true")
	tn.WaitCondition(v2.ConditionStalled, status.ReplacementRefused, "RestCanRebuild", "1 object versions")
	lab.Must(t, lab.Equal("replaced", len(old.gone(tn)), 0))
	tn.MC("rm", "lab/load/fragile")
	awaitReplacement(tn, old, 1)
	load.Finish()
}
