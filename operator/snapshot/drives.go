package snapshot

import (
	"fmt"
	"slices"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// PoolDrives is what the pods of a pool have reported of their drives.
type PoolDrives struct {
	protocol.Pool
	drives []reportedDrive
}

type reportedDrive struct {
	names.Drive
	claim string
	// index is where MinIO expects the drive, as in names.Place.
	index int
}

// Drives gathers the reports of the pool's pods. Only one that runs no MinIO makes one.
func (p Pods) Drives(pool protocol.Pool) PoolDrives {
	all := PoolDrives{Pool: pool}
	for server := range pool.Servers {
		pod := pool.Pod(server)
		inspection := p.Agent(pod).Inspection
		// The agent writes the two annotations apart, so a report may linger for a moment.
		if inspection == nil || p.Running(pod) != 0 {
			continue
		}
		for i, drive := range inspection.Drives[:min(len(inspection.Drives), pool.Drives)] {
			all.drives = append(all.drives, reportedDrive{drive, p.Claim(pod, drive.Path), i*pool.Servers + server})
		}
	}
	return all
}

// HasStore reports whether any drive is formatted.
func (d PoolDrives) HasStore() bool {
	return slices.ContainsFunc(d.drives, func(drive reportedDrive) bool { return drive.Formatted })
}

// Claims lists the PVCs that were reported on.
func (d PoolDrives) Claims() []string {
	return d.describe(func(drive reportedDrive) string { return drive.claim })
}

func (d PoolDrives) describe(fault func(reportedDrive) string) []string {
	var faults []string
	for _, drive := range d.drives {
		if text := fault(drive); text != "" {
			faults = append(faults, text)
		}
	}
	return faults
}

// Elsewhere describes the drives that MinIO would format beside a store.
func (d PoolDrives) Elsewhere() []string {
	return d.describe(func(drive reportedDrive) string {
		if drive.Elsewhere == "" {
			return ""
		}
		return fmt.Sprintf("PVC %s holds a MinIO store in %.100s", drive.claim, drive.Elsewhere)
	})
}

// Unwritable describes the drives that refuse writes.
func (d PoolDrives) Unwritable() []string {
	return d.describe(func(drive reportedDrive) string {
		if drive.Problem == "" {
			return ""
		}
		return fmt.Sprintf("PVC %s, mounted at %s, cannot be written: %.200s", drive.claim, drive.Path, drive.Problem)
	})
}

// Misplaced describes the drives that were formatted for another place, which MinIO refuses to use.
func (d PoolDrives) Misplaced() []string {
	usual, counts := "", map[string]int{}
	for _, drive := range d.drives {
		if pool := drive.Place.Pool; pool != "" {
			counts[pool]++
			if counts[pool] > counts[usual] {
				usual = pool
			}
		}
	}
	return d.describe(func(drive reportedDrive) string {
		switch place := drive.Place; {
		case place.Pool == "":
		case place.Of != d.Servers*d.Drives:
			return fmt.Sprintf("PVC %s is one of a pool of %d drives, not %d", drive.claim, place.Of, d.Servers*d.Drives)
		case place.Pool != usual:
			return fmt.Sprintf("PVC %s holds a drive of another pool or deployment", drive.claim)
		case place.Index != drive.index:
			return fmt.Sprintf("PVC %s holds the drive that belongs in %s", drive.claim, d.claimAt(place.Index))
		}
		return ""
	})
}

func (d PoolDrives) claimAt(index int) string {
	i := slices.IndexFunc(d.drives, func(drive reportedDrive) bool { return drive.index == index })
	if i < 0 {
		return fmt.Sprint("place ", index)
	}
	return d.drives[i].claim
}

// BeyondParity lists the PVCs without a format in each erasure set that has too many of those to be read.
func (d PoolDrives) BeyondParity() []string {
	lost := map[int]int{}
	for _, drive := range d.drives {
		if !drive.Formatted {
			lost[drive.index/d.SetSize]++
		}
	}
	return d.describe(func(drive reportedDrive) string {
		if drive.Formatted || lost[drive.index/d.SetSize] <= d.Parity {
			return ""
		}
		return drive.claim
	})
}
