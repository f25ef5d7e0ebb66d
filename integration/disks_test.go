//go:build integration

package integration

import (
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

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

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

// Three drives have a parity of one, so a single shard that is not rebuilt loses its object.
func TestReplaceAVolume(t *testing.T) {
	t.Parallel()
	const claim = "data0-store-a-1"
	tn := lab.NewTenant(t, lab.Pool("a", 3, 1)).Start()
	waitEvictable(tn, "store-a-0")
	load, old := tn.NewLoad(), oldClaims(tn.Claims())
	lab.Must(t, load.Fill(t.Context(), 30))
	objects := objectsOn(tn, claim)
	load.Start()

	tn.Kubectl("annotate", "pvc", claim, volumes.ReplaceAnnotation+"=true")
	awaitReplacement(tn, old, 1)
	lab.Must(t, errors.Join(lab.Equal("the replaced PVC", old.gone(tn)[0], claim), holdsAll(tn, claim, objects)))
	load.FinishWithoutFailures()
}
