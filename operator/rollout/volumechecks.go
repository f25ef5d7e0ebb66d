package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/volumes"
)

// fullPercent is how full a new volume may be with today's objects.
const fullPercent = 90

var (
	// A drive that is out already waits for nothing that it might itself be holding up.
	failedDriveChecks = slices.Concat(recordChecks, []check{{name: "WriteQuorumStays", objection: func(s State, pod Pod) string {
		return when(pod.Serving, writeQuorumStays(s, pod))
	}}})
	// A whole drive waits as its pod would. The Evidence stands in for the Survey.
	wholeDriveChecks = append(
		slices.DeleteFunc(slices.Clone(servingChecks), func(c check) bool { return c.needsSurvey || c.name == "NoVolumeLeaving" }),
		check{name: "EveryDriveWhole", objection: everyDriveWhole},
	)
)

// volumeChecks guard the deletion of any PVC that may hold data.
var volumeChecks = []struct {
	name      string
	objection func(s State, going []volumes.Volume) string
}{
	{"TemplateHasTarget", templateHasTarget},
	{"PoolStampStays", poolStampStays},
	{"MinIOAnswers", func(s State, _ []volumes.Volume) string { return s.Evidence.Silent }},
	{"LastVolumeHealed", lastVolumeHealed},
	{"EveryDriveSeen", func(s State, _ []volumes.Volume) string { return s.Evidence.Unseen }},
}

// auditChecks judge the audit of v's erasure set. They refuse, where the others wait.
var auditChecks = []struct {
	name      string
	objection func(s State, going []volumes.Volume, v volumes.Volume, audit minio.Audit) string
}{
	{"RestCanRebuild", restCanRebuild},
	{"DataFits", dataFits},
}

// noVolumeLeaving keeps a pod's deletion from finishing that of a PVC unchecked.
func noVolumeLeaving(s State, pod Pod) string {
	held := s.Disks.Where(func(v volumes.Volume) bool { return v.Member && v.Pod == pod.Name && v.Leaving && v.Bound })
	return when(len(held) > 0 && !pod.Unscheduled, "PVC "+volumes.Names(held)+" is deleted, and its data would go with the pod")
}

func inSetOf(v volumes.Volume, going []volumes.Volume) (positions minio.Positions, n int) {
	for _, o := range going {
		if o.Slot.Set == v.Slot.Set {
			positions, n = positions.With(o.Slot.Position), n+1
		}
	}
	return positions, n
}

func layoutCanRebuild(s State, going []volumes.Volume) string {
	for _, v := range going {
		pool := s.pools()[v.Slot.Set.Pool]
		switch _, n := inSetOf(v, going); {
		case pool.SetSize == 1:
			return "it is the tenant's only drive; copy the data to a new tenant"
		case n > pool.Parity:
			return fmt.Sprintf("its erasure set has a parity of %d and would lose %d of its drives; add a pool and decommission this one", pool.Parity, n)
		}
	}
	return ""
}

func everyDriveWhole(s State, _ Pod) string {
	if s.Evidence == nil || s.Evidence.Silent != "" {
		return "" // MinIOAnswers follows.
	}
	for _, v := range s.Disks.Volumes {
		if drive := s.Evidence.Drives[v.Slot]; v.Member && !drive.Whole() {
			return "the drive of PVC " + v.Name + " is " + condition(drive)
		}
	}
	return ""
}

func condition(drive minio.Drive) string {
	if drive.Online {
		return "healing"
	}
	return cmp.Or(drive.State, "offline")
}

func templateHasTarget(_ State, going []volumes.Volume) string {
	return when(going[0].Successor.IsZero(), "StatefulSet "+going[0].StatefulSet+" does not yet make the volumes that the spec names")
}

// The stamps are all that tells the pool list when the record is lost. A pool
// whose last stamp went could come back as a new one.
func poolStampStays(s State, going []volumes.Volume) string {
	stays := s.Disks.Where(func(v volumes.Volume) bool {
		return v.StatefulSet == going[0].StatefulSet && !v.Leaving && !contains(going, v)
	})
	odd := slices.ContainsFunc(stays, func(v volumes.Volume) bool {
		return v.Stamp == "" || slices.ContainsFunc(going, func(o volumes.Volume) bool { return o.Stamp != "" && o.Stamp != v.Stamp })
	})
	return when(len(stays) == 0 || odd, "the pool's other PVCs do not all carry its stamp")
}

// A drive can also be swapped beneath its PVC, and then only MinIO knows.
func lastVolumeHealed(s State, going []volumes.Volume) string {
	healing := s.Disks.Where(func(v volumes.Volume) bool {
		return v.Member && !contains(going, v) && (v.Unproven || s.Evidence.Drives[v.Slot].Healing)
	})
	return when(len(healing) > 0, "PVC "+volumes.Names(healing)+" has not healed")
}

func restCanRebuild(_ State, going []volumes.Volume, v volumes.Volume, audit minio.Audit) string {
	if audit.Skipped {
		return "MinIO does not check the objects of a pool whose decommission has begun"
	}
	positions, _ := inSetOf(v, going)
	lost := audit.Lost(positions)
	return when(lost > 0, fmt.Sprintf("the other drives cannot be shown to rebuild %d object versions; `mc admin heal -r` lists those that are damaged", lost))
}

// Either figure can be too high: the audit's by compression, and the drive's by whatever shares its file system.
func dataFits(s State, _ []volumes.Volume, v volumes.Volume, audit minio.Audit) string {
	need := audit.DriveBytes
	if drive := s.Evidence.Drives[v.Slot]; drive.Whole() && drive.Used > 0 {
		need = min(need, drive.Used)
	}
	const mebibyte = 1 << 20
	rounded := resource.NewQuantity((need+mebibyte-1)/mebibyte*mebibyte, resource.BinarySI)
	return when(need > v.Successor.Value()/100*fullPercent,
		fmt.Sprintf("its data takes about %s, which is more than %d%% of the new volume's %s", rounded, fullPercent, v.Successor.String()))
}
