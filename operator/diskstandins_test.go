package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

const (
	// The classes of the stand-in. Only the first lets volumes grow, and the last binds none.
	elastic, fixed, unbindable = "elastic", "fixed", "unbindable"
	protection                 = "kubernetes.io/pvc-protection"
)

// The life of a new drive, a stage for each tick.
const (
	blank = iota
	// formatted is the moment at which MinIO shows an empty drive as well.
	formatted
	healing
	healed
)

// fakeDisks stands in for the controllers, kubelet and MinIO where pods are
// replaced and drives heal. It knows what each drive really holds.
type fakeDisks struct {
	*world
	orphaned map[string]bool
	stages   map[types.UID]int
	// neverHeals keeps new drives blank.
	neverHeals bool
	// deleted lists the PVCs that the operator deleted.
	deleted []string
	// seen, if not nil, holds the states that the cluster has been in. The operator dies on reaching any other.
	seen    map[string]bool
	applier *children.Applier

	// gaps holds the drives that missed writes, of which only an audit can tell.
	gaps  map[types.UID]bool
	audit func(*minio.Audit)
}

func (w *world) withDisks() *fakeDisks {
	w.disks = &fakeDisks{world: w, orphaned: map[string]bool{}, stages: map[types.UID]int{}, gaps: map[types.UID]bool{}}
	for _, class := range []string{elastic, fixed} {
		w.must(w.api.Create(w.t.Context(), &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: class}, AllowVolumeExpansion: new(class == elastic)}))
	}
	return w.disks
}

func (d *fakeDisks) isOrphaned(set string) bool { return d != nil && d.orphaned[set] }

func (d *fakeDisks) claims() map[string]*corev1.PersistentVolumeClaim {
	var list corev1.PersistentVolumeClaimList
	d.must(d.api.List(d.t.Context(), &list))
	claims := map[string]*corev1.PersistentVolumeClaim{}
	for i := range list.Items {
		claims[list.Items[i].Name] = &list.Items[i]
	}
	return claims
}

func (d *fakeDisks) pods() map[string]*corev1.Pod {
	var list corev1.PodList
	d.must(d.api.List(d.t.Context(), &list))
	pods := map[string]*corev1.Pod{}
	for i := range list.Items {
		pods[list.Items[i].Name] = &list.Items[i]
	}
	return pods
}

func podOf(claim string) string { return claim[strings.Index(claim, "-")+1:] }

func (d *fakeDisks) run() {
	ctx, pods := d.t.Context(), d.pods()
	var sets appsv1.StatefulSetList
	d.must(d.api.List(ctx, &sets))
	claims := d.claims()
	for _, claim := range claims {
		d.runClaim(claim, pods[podOf(claim.Name)])
	}
	for _, set := range sets.Items {
		delete(d.orphaned, set.Name)
		d.observe(&set)
		for i := range *set.Spec.Replicas {
			if name := fmt.Sprint(set.Name, "-", i); pods[name] == nil {
				d.makePod(&set, name, claims)
			}
		}
	}
	for name, pod := range pods {
		set := name[:strings.LastIndex(name, "-")]
		if !d.orphaned[set] && !slices.ContainsFunc(sets.Items, func(s appsv1.StatefulSet) bool { return s.Name == set }) {
			d.must(d.api.Delete(ctx, pod))
		} else {
			d.runAgent(pod)
		}
	}
}

// observe is the StatefulSet's controller. Lockstep's own image makes another revision, though not another hash.
func (d *fakeDisks) observe(set *appsv1.StatefulSet) {
	revision := set.Spec.Template.Annotations[v2.TemplateHashAnnotation] + set.Spec.Template.Spec.InitContainers[0].Image
	if set.Status.UpdateRevision != revision {
		set.Status.UpdateRevision = revision
		d.must(d.api.Status().Update(d.t.Context(), set))
	}
}

func (d *fakeDisks) observeAll() {
	if d == nil {
		return
	}
	var sets appsv1.StatefulSetList
	d.must(d.api.List(d.t.Context(), &sets))
	for _, set := range sets.Items {
		d.observe(&set)
	}
}

func (d *fakeDisks) runClaim(claim *corev1.PersistentVolumeClaim, pod *corev1.Pod) {
	running := pod != nil && pod.Spec.NodeName != ""
	switch {
	case claim.DeletionTimestamp != nil && !running && slices.Contains(claim.Finalizers, protection):
		claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(f string) bool { return f == protection })
		d.must(d.api.Update(d.t.Context(), claim))
	case claim.Spec.VolumeName != "" && !claim.Status.Capacity.Storage().Equal(*claim.Spec.Resources.Requests.Storage()):
		claim.Status.Capacity = claim.Spec.Resources.Requests
		d.must(d.api.Status().Update(d.t.Context(), claim))
	}
	if running && !d.neverHeals {
		d.stages[claim.UID] = min(d.stages[claim.UID]+1, healed)
	}
}

// makePod makes no pod while one of its claims is being deleted, as the real controller.
func (d *fakeDisks) makePod(set *appsv1.StatefulSet, name string, claims map[string]*corev1.PersistentVolumeClaim) {
	serves, bound := d.minio.running.Pools.Has(name), true
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := claims[template.Name+"-"+name]
		if claim == nil {
			claim = &corev1.PersistentVolumeClaim{ObjectMeta: named(template.Name + "-" + name), Spec: template.Spec}
			if claim.Finalizers = []string{protection}; ptr.Deref(claim.Spec.StorageClassName, "") != unbindable {
				claim.Spec.VolumeName, claim.Status.Phase, claim.Status.Capacity = "volume", corev1.ClaimBound, claim.Spec.Resources.Requests
			}
			if d.must(d.api.Create(d.t.Context(), claim)); !serves {
				d.stages[claim.UID] = healed
			}
		} else if claim.DeletionTimestamp != nil {
			return
		}
		bound = bound && claim.Spec.VolumeName != ""
		d.gaps[claim.UID] = serves
	}
	if serves && *set.Spec.Replicas > 1 {
		d.healing.missed[name] = true
	}
	pod := &corev1.Pod{ObjectMeta: *set.Spec.Template.ObjectMeta.DeepCopy(), Spec: set.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Labels[appsv1.StatefulSetRevisionLabel] = namespace, name, set.Status.UpdateRevision
	if pod.CreationTimestamp = metav1.NewTime(d.now); bound && !slices.Contains(d.stuck, name) {
		pod.Spec.NodeName, pod.Status.PodIP = "node", "127.0.0.1"
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: names.MinIOContainer, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	}
	d.must(d.api.Create(d.t.Context(), pod))
}

// runAgent joins a new pod to what runs, and reports the images that were fetched into it.
func (d *fakeDisks) runAgent(pod *corev1.Pod) {
	before, rec := maps.Clone(pod.Annotations), d.record()
	if pod.Spec.NodeName != "" && rec.Verified.Is(rec.Committed) && rec.Committed.Pools.Has(pod.Name) {
		pod.Annotations[names.RunningGeneration] = fmt.Sprint(rec.Committed.Number)
		pod.Annotations[names.AppliedGeneration] = cmp.Or(pod.Annotations[names.AppliedGeneration], fmt.Sprint(rec.Committed.Number))
	}
	var said names.AgentStatus
	exporters := slices.Clone(pod.Spec.InitContainers)
	for _, c := range pod.Spec.EphemeralContainers {
		exporters = append(exporters, corev1.Container(c.EphemeralContainerCommon))
	}
	for _, c := range slices.DeleteFunc(exporters, func(c corev1.Container) bool { return !strings.HasPrefix(c.Name, render.ExporterPrefix) }) {
		said.Exports = append(said.Exports, names.Export{Image: c.Image, Release: releaseIn(c.Image)})
	}
	if pod.Spec.NodeName != "" {
		said.Release = releaseIn(pod.Spec.Containers[0].Image)
		text, err := json.Marshal(said)
		d.must(err)
		pod.Annotations[names.AgentStatusAnnotation] = string(text)
	}
	if !maps.Equal(before, pod.Annotations) {
		d.must(d.api.Update(d.t.Context(), pod))
	}
}

// eachDrive visits the drives of the running list. claim is nil if there is none.
func (d *fakeDisks) eachDrive(visit func(slot minio.Slot, name string, claim *corev1.PersistentVolumeClaim)) {
	list, claims := d.minio.running.Pools, d.claims()
	for i, pool := range list {
		for server := range pool.Servers {
			for drive := range pool.Drives {
				name := fmt.Sprint(drive, "-", pool.Pod(server))
				visit(minio.SlotOf(list, i, server, drive), name, claims[name])
			}
		}
	}
}

// deleteForOperator judges each deletion by what the drives really hold.
func (w *world) deleteForOperator(ctx context.Context, object client.Object, opts []client.DeleteOption) error {
	d := w.disks
	switch object.(type) {
	case *corev1.PersistentVolumeClaim:
		if d == nil {
			w.t.Fatalf("PVC %s is deleted", object.GetName())
		}
		d.judgeDeletion(d.claims()[object.GetName()])
	case *corev1.Pod:
		var pod corev1.Pod
		w.exists(object.GetName(), &pod)
		w.judgeDisruption(pod.Name)
		// While a pod has no agent, no round can open.
		if hold := w.record().Replacing; !snapshot.Agentless(pod.Spec) && (hold == nil || hold.Pod != object.GetName()) {
			w.t.Errorf("pod %s is deleted under the hold %v", object.GetName(), hold)
		}
	case *appsv1.StatefulSet:
		if policy := (&client.DeleteOptions{}).ApplyOptions(opts).PropagationPolicy; d != nil && ptr.Deref(policy, "") == metav1.DeletePropagationOrphan {
			d.orphaned[object.GetName()] = true
		}
	}
	return w.api.Delete(ctx, object, opts...)
}

func (d *fakeDisks) judgeDeletion(going *corev1.PersistentVolumeClaim) {
	d.deleted = append(d.deleted, going.Name)
	asked := going.Annotations[volumes.ReplaceAnnotation] == "true"
	if !asked && !slices.ContainsFunc(d.tenant().Spec.Pools, func(p v2.Pool) bool {
		return strings.Contains(going.Name, "-"+p.Name+"-") && p.ReplaceVolumes != nil && p.ReplaceVolumes.StorageClassName == *p.VolumeClaimTemplate.Spec.StorageClassName
	}) {
		d.t.Errorf("PVC %s is deleted without consent", going.Name)
	}
	if going.Spec.VolumeName == "" {
		return
	}
	var set minio.Set
	d.eachDrive(func(slot minio.Slot, name string, _ *corev1.PersistentVolumeClaim) {
		if name == going.Name {
			set = slot.Set
		}
	})
	d.eachDrive(func(slot minio.Slot, name string, claim *corev1.PersistentVolumeClaim) {
		switch {
		case name == going.Name || (podOf(name) == podOf(going.Name) && slices.Contains(d.stuck, podOf(name))):
		case claim == nil || claim.DeletionTimestamp != nil || d.stages[claim.UID] != healed || (slot.Set == set && d.gaps[claim.UID]):
			d.t.Errorf("PVC %s is deleted while %s is not whole", going.Name, name)
		case claim.Annotations[volumes.StampAnnotation] == "":
			d.t.Errorf("PVC %s is deleted while %s has no stamp", going.Name, name)
		}
	})
}

func (d *fakeDisks) afterWrite() {
	pods := d.pods()
	if away := slices.DeleteFunc(d.minio.running.Pools.Members(), func(name string) bool { return pods[name] != nil }); len(away) > 1 {
		d.t.Errorf("pods %v are away at once", away)
	}
	if d.seen != nil {
		state := d.describe(pods)
		d.dead, d.seen[state] = !d.seen[state], true
	}
}

var stampRevision = regexp.MustCompile(`"revision":\d+`)

// describe leaves out counters, times and random IDs, with which no state would ever recur.
// A drain needs that most, since each new operator cancels it and starts it again.
func (d *fakeDisks) describe(pods map[string]*corev1.Pod) string {
	var sets appsv1.StatefulSetList
	var secret corev1.Secret
	d.must(d.api.List(d.t.Context(), &sets))
	d.exists(names.GenerationSecret(tenantName), &secret)
	rec := d.record()
	text := fmt.Appendln(nil, rec.Replacing, rec.Pending() != nil, rec.Paused, len(d.commits), len(secret.Data))
	for i := range d.minio.running.Pools {
		text = fmt.Appendln(text, d.minio.state(i))
	}
	for _, set := range sets.Items {
		text = fmt.Appendln(text, set.UID, set.Annotations, set.Spec.Template.Annotations, len(set.Spec.Template.Spec.InitContainers))
	}
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		text = fmt.Appendln(text, pods[name].UID, len(pods[name].Annotations), len(pods[name].Spec.EphemeralContainers))
	}
	claims := d.claims()
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		claim := claims[name]
		text = fmt.Appendln(text, claim.UID, stampRevision.ReplaceAllString(fmt.Sprint(claim.Annotations), ""), claim.DeletionTimestamp != nil, claim.Spec.Resources.Requests.Storage())
	}
	return string(text)
}

// driveState is what the drives are like at one moment.
type driveState struct {
	disks  *fakeDisks
	drives map[minio.Slot]minio.Drive
	uids   map[minio.Slot]types.UID
	// empty holds the drives that look well and are not.
	empty map[minio.Slot]bool
	list  protocol.Pools
}

func (w *world) drives() driveState {
	// The operator asks all servers at once.
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.disks
	if d == nil { // Every drive is whole.
		d = &fakeDisks{world: w, stages: map[types.UID]int{}, gaps: map[types.UID]bool{}}
		for _, claim := range d.claims() {
			d.stages[claim.UID] = healed
		}
	}
	s := driveState{disks: d, drives: map[minio.Slot]minio.Drive{}, uids: map[minio.Slot]types.UID{}, empty: map[minio.Slot]bool{}, list: w.minio.running.Pools}
	pods := d.pods()
	d.eachDrive(func(slot minio.Slot, name string, claim *corev1.PersistentVolumeClaim) {
		if pod := pods[podOf(name)]; claim != nil && pod != nil && pod.Spec.NodeName != "" {
			stage, path := d.stages[claim.UID], "/export"
			if s.list[slot.Set.Pool].Drives > 1 {
				path += name[:1]
			}
			s.drives[slot] = minio.Drive{Endpoint: "http://" + pod.Name + ".hl" + path, Online: stage > blank, Healing: stage == blank || stage == healing}
			s.uids[slot], s.empty[slot] = claim.UID, stage != healed
		}
	})
	return s
}

func (s fakeServer) Storage(context.Context) (minio.Storage, error) {
	if s.world.healing.lockedOut {
		return minio.Storage{}, minio.ErrLockedOut
	}
	storage := minio.Storage{Writable: true, Parity: s.running.Pools[0].Parity, Drives: s.world.drives().drives}
	if s.running.Getenv(minio.EnvStandardClass) == "" {
		storage.Parity = cmp.Or(s.storedParity, storage.Parity)
	}
	for _, drive := range storage.Drives {
		if drive.Online {
			storage.Online++
		} else {
			storage.Offline++
		}
	}
	return storage, nil
}

func (s fakeServer) SeenDrives(ctx context.Context) (minio.View, error) {
	storage, err := s.Storage(ctx)
	return minio.View{Seen: int(storage.Online), Total: minio.CountDrives(s.running.Pools)}, err
}

func (s driveState) audit(set minio.Set) minio.Audit {
	spread := minio.Spread{Needed: s.list[set.Pool].SetSize - s.list[set.Pool].Parity}
	for slot, uid := range s.uids {
		if slot.Set == set && !s.empty[slot] {
			spread.Holders, s.disks.gaps[uid] = spread.Holders.With(slot.Position), false
		}
	}
	audit := minio.Audit{Spreads: map[minio.Spread]int64{spread: 100}, DriveBytes: 100 << 20}
	if s.disks.audit != nil {
		s.disks.audit(&audit)
	}
	return audit
}
