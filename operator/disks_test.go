package operator

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

func on(p v2.Pool, class, size string) v2.Pool {
	p.VolumeClaimTemplate.Spec.StorageClassName = &class
	p.VolumeClaimTemplate.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
	return p
}

func movedTo(p v2.Pool, class, size string) v2.Pool {
	p.ReplaceVolumes = &v2.ReplaceVolumes{StorageClassName: class, Storage: resource.MustParse(size)}
	return on(p, class, size)
}

func diskWorld(t *testing.T, list ...v2.Pool) *fakeDisks {
	d := newWorld(t, list...).withDisks()
	d.until(v2.ConditionReady)
	d.now, d.commits = d.now.Add(time.Hour), nil
	return d
}

func (d *fakeDisks) editClaim(name string, change func(*corev1.PersistentVolumeClaim)) {
	claim := d.claims()[name]
	change(claim)
	d.must(d.api.Update(d.t.Context(), claim))
}

func (d *fakeDisks) askToReplace(claims ...string) {
	for _, name := range claims {
		d.editClaim(name, func(c *corev1.PersistentVolumeClaim) {
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, volumes.ReplaceAnnotation, "true")
		})
	}
}

// wantSpecInEffect checks the pods, PVCs and claim templates of every pool that stays.
func (d *fakeDisks) wantSpecInEffect() {
	d.t.Helper()
	tenant, claims, pods := d.tenant(), d.claims(), d.pods()
	kind := func(spec corev1.PersistentVolumeClaimSpec) string {
		return *spec.StorageClassName + " " + spec.Resources.Requests.Storage().String()
	}
	var list []string
	for _, p := range slices.DeleteFunc(tenant.Spec.Pools, func(p v2.Pool) bool { return p.Decommission }) {
		list = append(list, p.Name)
		var set appsv1.StatefulSet
		d.exists(tenant.StatefulSetName(p.Name), &set)
		want(d.world, "claim template", kind(set.Spec.VolumeClaimTemplates[0].Spec), kind(p.VolumeClaimTemplate.Spec))
		for server := range int(p.Servers) {
			pod := pods[fmt.Sprint(set.Name, "-", server)]
			want(d.world, "image and annotation", pod.Spec.Containers[0].Image+pod.Annotations["note"], tenant.Spec.Image+p.Annotations["note"])
			for drive := range int(p.VolumesPerServer) {
				claim := claims[tenant.PVCName(p, server, drive)]
				want(d.world, claim.Name, kind(claim.Spec), kind(p.VolumeClaimTemplate.Spec))
				want(d.world, claim.Name+" is healed, stamped and unmarked",
					[]bool{d.stages[claim.UID] == healed, claim.Annotations[volumes.StampAnnotation] != "", claim.Annotations[volumes.HealingAnnotation] == ""}, []bool{true, true, true})
			}
		}
	}
	d.wantList(list...)
	want(d.world, "hold", d.record().Replacing == nil, true)
}

func TestAReplacementFinishesBesideAnotherChange(t *testing.T) {
	tryPairs(t, func(first, second string) bool { return second == "replace" && !strings.HasPrefix(first, "pool") })
}

// tryPairs makes each pair of changes in one edit. The operator dies after every write that takes
// the cluster to a state in which it has not been; fakeDisks judges each write.
func tryPairs(t *testing.T, wanted func(first, second string) bool) {
	type change struct {
		name string
		edit func(*fakeDisks, *v2.TenantSpec)
	}
	changes := []change{
		{"config", func(d *fakeDisks, _ *v2.TenantSpec) { d.setConfig("A=1") }},
		{"image", func(_ *fakeDisks, s *v2.TenantSpec) { s.Image = "minio:2" }},
		{"pod template", func(_ *fakeDisks, s *v2.TenantSpec) { s.Pools[0].Annotations = map[string]string{"note": "new"} }},
		{"pool added", func(_ *fakeDisks, s *v2.TenantSpec) { s.Pools = append(s.Pools, on(pool("z", 1, 2), elastic, "1Gi")) }},
		{"pool removed", func(_ *fakeDisks, s *v2.TenantSpec) { s.Pools[1].Decommission = true }},
		{"replace", func(_ *fakeDisks, s *v2.TenantSpec) { s.Pools[0] = movedTo(s.Pools[0], fixed, "1Gi") }},
		{"grow", func(_ *fakeDisks, s *v2.TenantSpec) {
			for i, p := range s.Pools {
				if p.ReplaceVolumes == nil {
					s.Pools[i] = on(p, *p.VolumeClaimTemplate.Spec.StorageClassName, "2Gi")
				}
			}
		}},
	}
	for i, first := range changes {
		for _, second := range changes[i+1:] {
			if !wanted(first.name, second.name) {
				continue
			}
			t.Run(first.name+" and "+second.name, func(t *testing.T) {
				t.Parallel()
				names := []string{first.name, second.name}
				list := []v2.Pool{on(pool("x", 2, 1), elastic, "1Gi"), on(pool("y", 1, 2), elastic, "1Gi")}
				d := diskWorld(t, list...)
				// Kept across deaths, the applier spares each new operator only writes that change nothing.
				d.seen, d.applier = map[string]bool{}, d.reconciler.applier
				d.edit(func(tenant *v2.Tenant) {
					first.edit(d, &tenant.Spec)
					second.edit(d, &tenant.Spec)
				})
				// An operator that dies writes no status, so Ready may be the old one.
				d.clearStatus()
				d.until(v2.ConditionReady)
				d.wantSpecInEffect()
				want(d.world, "the setting is in effect", d.minio.running.Getenv("A") != "", slices.Contains(names, "config"))
				want(d.world, "the image that runs", d.minio.running.Image, d.tenant().Spec.Image)
				var deleted []string
				if slices.Contains(names, "replace") {
					deleted = []string{"0-t-x-1", "0-t-x-0"}
				}
				want(d.world, "deleted PVCs", d.deleted, deleted)
				t.Logf("the operator died %d times", len(d.seen))
			})
		}
	}
}

func (w *world) clearStatus() {
	tenant := w.tenant()
	tenant.Status.Conditions = nil
	w.must(w.api.Status().Update(w.t.Context(), tenant))
}

var three = on(pool("a", 3, 1), elastic, "1Gi")

func TestGrowingStopsNoPod(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, three)
	before := d.pods()["t-a-0"].UID
	d.setPools(on(three, elastic, "2Gi"))
	d.until(v2.ConditionReady)
	d.wantSpecInEffect()
	want(d.world, "pod", d.pods()["t-a-0"].UID, before)
	// The fake API server counts no generations, so the new StatefulSet's first status costs one apply.
	d.tick(1)
	d.writes = 0
	d.tick(3)
	want(d.world, "writes while idle", d.writes, 0)
}

func TestWithoutConsentOtherWorkGoesOn(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, three)
	edited := on(three, fixed, "1Gi")
	edited.Annotations = map[string]string{"note": "new"}
	d.setPools(edited)
	d.tick(15)
	d.until(v2.ConditionStalled, status.VolumesNotChanged, `replaceVolumes: {storageClassName: "fixed", storage: 1Gi}`)
	want(d.world, "annotation", d.pods()["t-a-0"].Annotations["note"], "new")
	want(d.world, "deleted PVCs", len(d.deleted), 0)
}

func TestASlowClaimWakesItsStatefulSet(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, three)
	d.editClaim("0-t-a-1", func(c *corev1.PersistentVolumeClaim) { c.Finalizers = append(c.Finalizers, "example.com/hold") })
	d.askToReplace("0-t-a-1")
	d.until(v2.ConditionReconciling, "its finalizers are example.com/hold")
	var before, after appsv1.StatefulSet
	d.exists("t-a", &before)
	d.editClaim("0-t-a-1", func(c *corev1.PersistentVolumeClaim) { c.Finalizers = nil })
	d.reconcile()
	d.exists("t-a", &after)
	want(d.world, "new annotations", len(after.Annotations)-len(before.Annotations), 1)
	d.until(v2.ConditionReady)
	d.wantSpecInEffect()
}

func TestAPodThatLostItsClaimIsRepairedBeforeTheRoll(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, three)
	d.stuck = []string{"t-a-0"}
	d.must(d.api.Delete(t.Context(), d.pods()["t-a-0"]))
	d.tick(2)
	d.stuck = nil
	d.must(d.api.Delete(t.Context(), d.claims()["0-t-a-0"]))
	d.until(v2.ConditionReconciling, "has lost PVC 0-t-a-0")
	edited := three
	edited.Annotations = map[string]string{"note": "new"}
	d.setPools(edited)
	d.until(v2.ConditionReady)
	d.wantSpecInEffect()
	want(d.world, "deleted PVCs", len(d.deleted), 0)
}

func TestDeletedPVCsGoOneAtATimeAndOnlyIfTheyCanBeRebuilt(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, three)
	d.audit = func(a *minio.Audit) { a.Spreads[minio.Spread{Holders: 0b111, Needed: 3}] = 1 }
	before := d.pods()
	for _, claim := range d.claims() {
		if claim.Name != "0-t-a-0" {
			d.must(d.api.Delete(t.Context(), claim))
		}
	}
	edited := three
	edited.Annotations = map[string]string{"note": "new"}
	d.setPools(edited)
	d.until(v2.ConditionStalled, status.ReplacementRefused, "RestCanRebuild", "1 object versions")
	for name, pod := range d.pods() {
		want(d.world, name, pod.UID, before[name].UID)
	}
	d.audit = nil
	d.until(v2.ConditionReady)
	d.wantSpecInEffect()
}

// No watch tells when a drive has healed.
func TestAHealIsPolled(t *testing.T) {
	t.Parallel()
	d := diskWorld(t, three)
	d.neverHeals = true
	d.askToReplace("0-t-a-1")
	d.until(v2.ConditionReconciling, status.Healing, "has not begun")
	result, err := d.reconciler.Reconcile(t.Context(), reconcile.Request{NamespacedName: key(tenantName)})
	d.must(err)
	want(d.world, "the next look comes before an idle tenant's", result.RequeueAfter < status.IdlePoll/2, true)
}
