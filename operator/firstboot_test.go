package operator

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

// plantedDrives, on a pod, holds the drives that its stand-in agent is to report.
const plantedDrives = "test/drives"

// inspectDrives has each running pod report its drives, which are formatted once MinIO has listed their pool.
func (w *world) inspectDrives() {
	var pods corev1.PodList
	w.must(w.api.List(w.t.Context(), &pods))
	for _, pod := range pods.Items {
		i := slices.IndexFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Name == names.EnvLauncher })
		if i < 0 || pod.Spec.NodeName == "" || pod.Annotations[names.RunningGeneration] != "" || slices.Contains(w.frozen, pod.Name) {
			continue
		}
		var config names.PodConfig
		w.must(json.Unmarshal([]byte(pod.Spec.Containers[0].Env[i].Value), &config))
		said := snapshot.Pods{pod.Name: &pod}.Agent(pod.Name)
		said.Inspection = &names.Inspection{SubPath: config.SubPath}
		for _, path := range config.Drives {
			said.Inspection.Drives = append(said.Inspection.Drives, names.Drive{Path: path, Formatted: w.minio.formatted.Has(pod.Name)})
		}
		if planted := pod.Annotations[plantedDrives]; planted != "" {
			said.Inspection.Drives = nil
			w.must(json.Unmarshal([]byte(planted), &said.Inspection.Drives))
		}
		text, err := json.Marshal(said)
		w.must(err)
		if pod.Annotations[names.AgentStatusAnnotation] != string(text) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, names.AgentStatusAnnotation, string(text))
			w.must(w.api.Update(w.t.Context(), &pod))
		}
	}
}

// plant gives each pod its one drive, and the PVC that a StatefulSet's controller would have named in it.
func (w *world) plant(drives map[string]names.Drive) {
	w.reconcile()
	w.runKubernetes()
	for _, name := range slices.Sorted(maps.Keys(drives)) {
		var pod corev1.Pod
		w.exists(name, &pod)
		drive := drives[name]
		drive.Path = "/export"
		text, err := json.Marshal([]names.Drive{drive})
		w.must(err)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, plantedDrives, string(text))
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "0", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "0-" + name},
		}})
		w.must(w.api.Update(w.t.Context(), &pod))
	}
}

// drivesOf spells a pool's drives: a digit is the drive of that place, _ a blank one,
// ! an unwritable one, ~ one with a store elsewhere, and x one of another pool.
func drivesOf(pool, spelling string) map[string]names.Drive {
	drives := map[string]names.Drive{}
	for i, c := range spelling {
		drive := names.Drive{Formatted: true, Place: names.Place{Pool: pool, Index: int(c - '0'), Of: 4}}
		switch c {
		case '_':
			drive = names.Drive{}
		case '!':
			drive = names.Drive{Problem: "permission denied"}
		case '~':
			drive = names.Drive{Elsewhere: "/data"}
		case 'x':
			drive.Place = names.Place{Pool: "other", Index: i, Of: 4}
		}
		drives["t-"+pool+"-"+strconv.Itoa(i)] = drive
	}
	return drives
}

func TestFirstBootJudgesTheDrives(t *testing.T) {
	for spelling, fault := range map[string]string{
		"____":      "",
		"0123":      "",
		"01_3":      "",
		"0!_3":      "",
		"0123 ____": "",
		"~~~~":      "PVC 0-t-a-0 holds a MinIO store in /data",
		"0213":      "PVC 0-t-a-1 holds the drive that belongs in 0-t-a-2",
		"x123":      "PVC 0-t-a-0 holds a drive of another pool",
		"01":        "PVC 0-t-a-0 is one of a pool of 4 drives, not 2",
		"__!_":      "PVC 0-t-a-2, mounted at /export, cannot be written",
		"0!!_":      "PVC 0-t-a-1, mounted at /export, cannot be written",
		"_1__":      "blank to rebuild it: PVC 0-t-a-0, 0-t-a-2, 0-t-a-3.",
		"____ 0123": "the first pool, a, is blank (PVC 0-t-a-0",
	} {
		t.Run(spelling, func(t *testing.T) {
			var specs []v2.Pool
			drives := map[string]names.Drive{}
			for i, word := range strings.Fields(spelling) {
				name := string(rune('a' + i))
				specs = append(specs, pool(name, int32(len(word)), 1))
				maps.Copy(drives, drivesOf(name, word))
			}
			w := newWorld(t, specs...)
			w.plant(drives)
			if fault == "" {
				w.until(v2.ConditionReady)
				return
			}
			w.until(v2.ConditionStalled, status.UnfitDrives, fault)
			var claim corev1.PersistentVolumeClaim
			w.exists("0-t-a-0", &claim)
			want(w, "stamp", claim.Annotations[volumes.StampAnnotation], "")
			want(w, "proposed", w.record().Proposed != nil, false)
		})
	}
}

func TestFirstBootWaitsForEveryInspection(t *testing.T) {
	w := newWorld(t, pool("a", 4, 1))
	w.frozen = []string{"t-a-2"}
	w.until(v2.ConditionReconciling, "the drives of t-a-2 are not inspected")
	want(w, "proposed", w.record().Proposed != nil, false)
	w.frozen = nil
	w.until(v2.ConditionReady)
}

func TestBlankDrivesUnderAStampNeedConsent(t *testing.T) {
	w := readyWorld(t, pool("a", 4, 1))
	w.must(w.api.DeleteAllOf(t.Context(), &corev1.Pod{}))
	w.loseRecord()
	w.plant(drivesOf("a", "____"))
	w.until(v2.ConditionStalled, status.UnfitDrives, "PVC 0-t-a-0", v2.AcceptBlankDrivesAnnotation+"=a")
	w.annotate(v2.AcceptBlankDrivesAnnotation, "b")
	w.tick(3)
	want(w, "proposed", w.record().Proposed != nil, false)
	w.annotate(v2.AcceptBlankDrivesAnnotation, "b, a")
	w.until(v2.ConditionReady)
}
