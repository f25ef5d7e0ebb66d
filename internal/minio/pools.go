package minio

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/minio/madmin-go/v3"

	"lockstep.local/lockstep/protocol"
)

// DrainState is how far a pool's decommission has come. In every state but
// NotDrained, MinIO puts no new object into the pool.
type DrainState string

// The states of a drain.
const (
	NotDrained     DrainState = ""
	DrainRunning   DrainState = "running"
	DrainCancelled DrainState = "cancelled"
	DrainFailed    DrainState = "failed"
	DrainComplete  DrainState = "complete"
)

// PoolState is one server's view of a pool. The progress of a drain is fresh
// only on the pool's first server, which does the work.
type PoolState struct {
	// Argument is the pool's part of MINIO_ARGS, and its only name.
	Argument string
	Drain    DrainState
	// Started is zero unless the drain is running or complete.
	Started time.Time
	// The sizes are in bytes of objects, after parity.
	Total, Free, FreeAtStart                int64
	ObjectsMoved, ObjectsFailed, BytesMoved int64
}

// Pools returns the server's pool list.
func (c *Client) Pools(ctx context.Context) ([]PoolState, error) {
	listed, err := c.admin.ListPoolsStatus(ctx)
	if err != nil {
		return nil, fmt.Errorf("list pools: %w", err)
	}
	states := make([]PoolState, len(listed))
	for i, pool := range listed {
		states[i] = poolState(pool)
	}
	return states, nil
}

func poolState(pool madmin.PoolStatus) PoolState {
	d := pool.Decommission
	if d == nil {
		return PoolState{Argument: pool.CmdLine}
	}
	state := PoolState{
		Argument: pool.CmdLine, Started: d.StartTime,
		Total: d.TotalSize, Free: d.CurrentSize, FreeAtStart: d.StartSize,
		ObjectsMoved: d.ObjectsDecommissioned, ObjectsFailed: d.ObjectsDecommissionFailed, BytesMoved: d.BytesDone,
	}
	switch {
	case d.Canceled:
		state.Drain = DrainCancelled
	case d.Failed:
		state.Drain = DrainFailed
	case d.Complete:
		state.Drain = DrainComplete
	case !d.StartTime.IsZero():
		state.Drain = DrainRunning
	}
	return state
}

// StartDrain starts a pool's decommission, or starts it over.
func (c *Client) StartDrain(ctx context.Context, argument string) error {
	return c.admin.DecommissionPool(ctx, argument)
}

// CancelDrain stops a pool's decommission. The pool stays closed to new objects.
func (c *Client) CancelDrain(ctx context.Context, argument string) error {
	return c.admin.CancelDecommissionPool(ctx, argument)
}

// StoredBytes returns the size of all objects, as MinIO's scanner last counted it.
func (c *Client) StoredBytes(ctx context.Context) (uint64, error) {
	usage, err := c.admin.DataUsageInfo(ctx)
	return usage.ObjectsTotalSize, err
}

// Storage sums up the drives of all pools.
type Storage struct {
	Online, Offline, Healing int32
	// Parity is the standard parity in effect, wherever it was set.
	Parity int
	// Writable is whether every erasure set has its write quorum.
	Writable bool
	// Margin is how many more drives the weakest set can lose and keep it.
	Margin int32
	Drives map[Slot]Drive
	// The raw sizes include parity.
	Capacity, Used, RawCapacity, RawUsed uint64
}

// Storage asks the server about every drive of the deployment.
func (c *Client) Storage(ctx context.Context) (Storage, error) {
	info, err := c.admin.StorageInfo(ctx)
	if err != nil {
		return Storage{}, fmt.Errorf("read storage info: %w", err)
	}
	return sumUp(info), nil
}

func sumUp(info madmin.StorageInfo) Storage {
	s := Storage{Parity: info.Backend.StandardSCParity, Drives: drivesOf(info)}
	online := map[[2]int]int{}
	for _, drive := range info.Disks {
		if drive.State != madmin.DriveStateOk {
			s.Offline++
			continue
		}
		s.Online++
		online[[2]int{drive.PoolIndex, drive.SetIndex}]++
		if driveOf(drive).Healing {
			s.Healing++
		}
		s.RawCapacity += drive.TotalSpace
		s.RawUsed += drive.UsedSpace
		if data := info.Backend.StandardSCData; drive.PoolIndex >= 0 && drive.PoolIndex < len(data) && drive.DiskIndex < data[drive.PoolIndex] {
			s.Capacity += drive.TotalSpace
			s.Used += drive.UsedSpace
		}
	}
	var margins []int
	for pool := range min(len(info.Backend.DrivesPerSet), len(info.Backend.TotalSets)) {
		quorum := protocol.Pool{SetSize: info.Backend.DrivesPerSet[pool], Parity: s.Parity}.WriteQuorum()
		for set := range info.Backend.TotalSets[pool] {
			margins = append(margins, online[[2]int{pool, set}]-quorum)
		}
	}
	if margins != nil {
		s.Margin = int32(slices.Min(margins))
	}
	s.Writable = s.Margin >= 0
	return s
}
