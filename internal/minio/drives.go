package minio

import (
	"context"
	"fmt"
	"slices"

	"github.com/minio/madmin-go/v3"

	"lockstep.local/lockstep/protocol"
)

// Set names an erasure set by its pool's place in the list, and its own in the pool.
type Set struct{ Pool, Index int }

// Slot is a drive's place in its erasure set.
type Slot struct {
	Set      Set
	Position int
}

// SlotOf returns where MinIO puts a server's drive. It expands a pool's
// argument with the host varying fastest, and cuts that list into sets.
func SlotOf(list protocol.Pools, pool, server, drive int) Slot {
	n, size := drive*list[pool].Servers+server, list[pool].SetSize
	return Slot{Set: Set{Pool: pool, Index: n / size}, Position: n % size}
}

// FragileSets lists the erasure sets in which an object that was written while
// another pod was away has too few shards without this one, as in a pool of
// three. MinIO answers NoSuchKey for it until it has been read, scanned or healed.
func FragileSets(list protocol.Pools, pod string) (sets []Set) {
	for i, pool := range list {
		server := slices.Index(protocol.Pools{pool}.Members(), pod)
		if server < 0 {
			continue
		}
		away := map[Set]int{}
		for drive := range pool.Drives {
			set := SlotOf(list, i, server, drive).Set
			// MinIO raises an object's parity by the drives that are away, up to half the set.
			if away[set]++; 2*away[set] > min(pool.Parity+away[set], pool.SetSize/2) && !slices.Contains(sets, set) {
				sets = append(sets, set)
			}
		}
	}
	return sets
}

// Drive is what its own server says of a drive.
type Drive struct {
	Endpoint string
	State    string
	// Online says that the drive is formatted and answers. It may still be empty.
	Online bool
	// Healing says that MinIO has yet to fill the drive.
	Healing bool
	// Used counts the whole file system, which the drive may share.
	Used int64
	Heal Heal
}

// Whole says that MinIO knows of nothing that the drive lacks. Only an Audit proves it.
func (d Drive) Whole() bool { return d.Online && !d.Healing }

// Heal is the progress of a new drive. MinIO saves it about once a minute.
type Heal struct {
	Done, Failed int64
	// Total is the scanner's last count of the set's objects, or 0.
	Total int64
}

// Drives returns the deployment's drives. Those of a server that is down may be left out.
func (c *Client) Drives(ctx context.Context) (map[Slot]Drive, error) {
	info, err := c.admin.StorageInfo(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask for the state of the drives: %w", err)
	}
	return drivesOf(info), nil
}

func drivesOf(info madmin.StorageInfo) map[Slot]Drive {
	drives := map[Slot]Drive{}
	for _, disk := range info.Disks {
		slot := Slot{Set: Set{Pool: disk.PoolIndex, Index: disk.SetIndex}, Position: disk.DiskIndex}
		// Some releases give an offline drive no place, which reads as the first.
		if !drives[slot].Online {
			drives[slot] = driveOf(disk)
		}
	}
	return drives
}

func driveOf(disk madmin.Disk) Drive {
	d := Drive{
		Endpoint: disk.Endpoint, State: disk.State, Used: int64(disk.UsedSpace),
		Online:  disk.State == madmin.DriveStateOk && disk.UUID != "",
		Healing: disk.Healing || disk.State == madmin.DriveStateUnformatted,
	}
	// The flag is cached and the tracker is not. Older releases delete a finished tracker.
	if h := disk.HealInfo; h != nil {
		d.Healing = d.Healing || !h.Finished
		d.Heal = Heal{Done: int64(h.ItemsHealed + h.ItemsSkipped), Failed: int64(h.ItemsFailed), Total: int64(h.ObjectsTotalCount)}
	}
	return d
}

// HealingDrives lists the endpoints of the tenant's drives that are being
// healed. An empty list is no proof that a new drive has healed: it may not have begun.
func (c *Client) HealingDrives(ctx context.Context) ([]string, error) {
	info, err := c.admin.StorageInfo(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask for the state of the drives: %w", err)
	}
	var healing []string
	for _, drive := range info.Disks {
		if drive.Healing {
			healing = append(healing, drive.Endpoint)
		}
	}
	return healing, nil
}
