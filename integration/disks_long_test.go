//go:build integration && long

package integration

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

func onVolumes(pool v2.Pool, class, size string) v2.Pool {
	pool.VolumeClaimTemplate.Spec.StorageClassName = &class
	pool.VolumeClaimTemplate.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
	return pool
}

func movingTo(pool v2.Pool, class, size string) v2.Pool {
	pool.ReplaceVolumes = &v2.ReplaceVolumes{StorageClassName: class, Storage: resource.MustParse(size)}
	return onVolumes(pool, class, size)
}

func setOnlyPool(tn *lab.Tenant, pool v2.Pool) {
	tn.T.Helper()
	tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Pools = []v2.Pool{pool} })
}

// volumesAre checks the PVCs and the claim template of pool a.
func volumesAre(tn *lab.Tenant, class, size string) error {
	var set appsv1.StatefulSet
	err := lab.Client.Get(context.Background(), tn.Key("store-a"), &set)
	claims := set.Spec.VolumeClaimTemplates
	for _, claim := range tn.Claims() {
		claims = append(claims, *claim)
	}
	for _, claim := range claims {
		err = errors.Join(err, lab.Equal(claim.Name, ptr.Deref(claim.Spec.StorageClassName, lab.StorageClass)+" "+claim.Spec.Resources.Requests.Storage().String(), class+" "+size))
	}
	return err
}

// oldClaims is a tenant's PVCs at one time.
type oldClaims map[string]*corev1.PersistentVolumeClaim

// gone lists those that have since been deleted.
func (old oldClaims) gone(tn *lab.Tenant) []string {
	now := tn.Claims()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(old)), func(name string) bool {
		return now[name] != nil && now[name].UID == old[name].UID && now[name].DeletionTimestamp == nil
	})
}

// objectsOn lists the load's objects of which a claim's folder holds a shard.
func objectsOn(tn *lab.Tenant, claim string) []string {
	var objects []string
	// An object that is being written may come and go, and a new drive has no bucket.
	_ = fs.WalkDir(os.DirFS(filepath.Join(tn.VolumeDir(claim), "load")), ".", func(path string, _ fs.DirEntry, _ error) error {
		if object, found := strings.CutSuffix(path, "/xl.meta"); found {
			objects = append(objects, object)
		}
		return nil
	})
	return objects
}

func holdsAll(tn *lab.Tenant, claim string, objects []string) error {
	has := map[string]bool{}
	for _, object := range objectsOn(tn, claim) {
		has[object] = true
	}
	lacks := slices.DeleteFunc(slices.Clone(objects), func(object string) bool { return has[object] })
	if len(objects) == 0 || len(lacks) > 0 {
		return fmt.Errorf("%s lacks %d of %d objects: %s", claim, len(lacks), len(objects), status.List(lacks))
	}
	return nil
}

// awaitReplacement waits until n of the claims, of one erasure set, are replaced
// and healed. Whenever one goes, it looks into the folders, whatever MinIO and
// the operator say: all the others must hold every object that it held.
func awaitReplacement(tn *lab.Tenant, old oldClaims, n int) {
	t := tn.T
	t.Helper()
	seen := old.gone(tn)
	for len(seen) < n {
		var gone []string
		list := func() map[string][]string {
			held := map[string][]string{}
			for name := range old {
				held[name] = objectsOn(tn, name)
			}
			return held
		}
		held, listed := list(), time.Now()
		earlier := held
		lab.Within(t, 3*lab.Patience, fmt.Sprintf("volume %d of %d goes", len(seen)+1, n), func() error {
			if gone = old.gone(tn); len(gone) > len(seen) {
				return nil
			}
			// The older listing has no write in it that is still under way.
			if time.Since(listed) > 2*time.Second {
				earlier, held, listed = held, list(), time.Now()
			}
			return fmt.Errorf("the status is %+v", meta.FindStatusCondition(tn.Get().Status.Conditions, v2.ConditionReady))
		})
		fresh := slices.DeleteFunc(slices.Clone(gone), func(name string) bool { return slices.Contains(seen, name) })
		lab.Must(t, lab.Equal("PVCs that went together", len(fresh), 1))
		for name := range old {
			if name != fresh[0] {
				lab.Must(t, holdsAll(tn, name, earlier[fresh[0]]))
			}
		}
		seen = gone
	}
	lab.Within(t, 2*lab.Patience, "every PVC has its stamp and has healed", func() error {
		claims := tn.Claims()
		err := lab.Equal("PVCs", len(claims), len(old))
		for name, claim := range claims {
			err = errors.Join(err, lab.Equal(name+" is being deleted", claim.DeletionTimestamp != nil, false),
				lab.Equal(name+"'s stamp", claim.Annotations[volumes.StampAnnotation], old[name].Annotations[volumes.StampAnnotation]),
				lab.Equal(name+"'s mark", claim.Annotations[volumes.HealingAnnotation], ""))
		}
		return err
	})
	tn.WaitReady()
	lab.Must(t, lab.Equal("replaced", len(old.gone(tn)), n))
}

func TestLongVolumesGrow(t *testing.T) {
	t.Parallel()
	class := lab.NewStorageClass(t, true)
	pool := lab.Pool("a", 1, 1)
	tn := lab.NewTenant(t, onVolumes(pool, class, "10Gi")).Start()
	old := oldClaims(tn.Claims())

	t.Run("PVCs and the claim template grow while the pod runs", func(t *testing.T) {
		tn := tn.In(t)
		before := tn.Snapshot()
		setOnlyPool(tn, onVolumes(pool, class, "20Gi"))
		lab.Eventually(t, "the requests are raised", func() error { return volumesAre(tn, class, "20Gi") })
		tn.WaitCondition(v2.ConditionReconciling, status.GrowingVolumes, "storage driver")
		tn.Resize()
		tn.WaitReady()
		lab.Must(t, before.Restarted(0))
	})

	t.Run("what cannot be done is reported", func(t *testing.T) {
		tn := tn.In(t)
		setOnlyPool(tn, onVolumes(pool, class, "5Gi"))
		tn.WaitCondition(v2.ConditionStalled, status.VolumesNotChanged, "cannot shrink", "replaceVolumes")
		tn.Kubectl("patch", "storageclass", class, "--patch", `{"allowVolumeExpansion":false}`)
		setOnlyPool(tn, onVolumes(pool, class, "30Gi"))
		tn.WaitCondition(v2.ConditionStalled, status.VolumesNotChanged, "does not allow expansion")
		lab.Must(t, volumesAre(tn, class, "20Gi"))
	})

	t.Run("without a StorageClass object an upgrade goes ahead", func(t *testing.T) {
		tn := tn.In(t)
		const image = "lab.local/minio:beside-static-volumes"
		lab.Run(t, "ctr", "-n", "k8s.io", "images", "tag", lab.MinIOImage, image)
		tn.Kubectl("delete", "storageclass", class)
		setImage(tn, image)
		lab.Eventually(t, "the pod has the image", func() error {
			return errors.Join(podsName(tn, image), lab.Equal("pods", len(tn.Pods()), 1), lab.Equal("verified", tn.Record().Verified.Image, image))
		})
		tn.WaitCondition(v2.ConditionStalled, status.VolumesNotChanged, "there is no StorageClass")
	})

	t.Run("a single drive is never replaced", func(t *testing.T) {
		tn := tn.In(t)
		setOnlyPool(tn, movingTo(pool, lab.StorageClass, "20Gi"))
		tn.WaitCondition(v2.ConditionStalled, status.ReplacementRefused, "only drive")
		setOnlyPool(tn, onVolumes(pool, class, "20Gi"))
		tn.WaitReady()
		lab.Must(t, errors.Join(volumesAre(tn, class, "20Gi"), lab.Equal("replaced", len(old.gone(tn)), 0)))
	})
}

// Three drives have a parity of one, so a single shard that is not rebuilt loses its object.
func TestLongVolumesMoveUnderLoad(t *testing.T) {
	t.Parallel()
	class, pool := lab.NewStorageClass(t, false), lab.Pool("a", 3, 1)
	tn := lab.NewTenant(t, pool).Start()
	waitEvictable(tn, "store-a-0")
	load, old := tn.StartLoad(), oldClaims(tn.Claims())

	setOnlyPool(tn, onVolumes(pool, class, "1Gi"))
	tn.WaitCondition(v2.ConditionStalled, status.VolumesNotChanged, fmt.Sprintf("replaceVolumes: {storageClassName: %q, storage: 1Gi}", class))
	setOnlyPool(tn, onVolumes(movingTo(pool, class, "2Gi"), class, "1Gi"))
	tn.WaitCondition(v2.ConditionStalled, status.VolumesNotChanged, "names another target")
	lab.Must(t, volumesAre(tn, lab.StorageClass, "1Gi"))

	pool.Annotations = map[string]string{"example.com/edited": "together"}
	setOnlyPool(tn, movingTo(pool, class, "1Gi"))
	awaitReplacement(tn, old, 3)
	load.FinishWithoutFailures()
	lab.Must(t, volumesAre(tn, class, "1Gi"))
	for _, pod := range tn.Pods() {
		lab.Must(t, lab.Equal(pod.Name+"'s annotation", pod.Annotations["example.com/edited"], "together"))
	}
}
