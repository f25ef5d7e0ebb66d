package minio

import (
	"context"
	"fmt"
	"maps"
	"math/bits"
)

// shardOverhead is a directory and an xl.meta, at one block each.
const shardOverhead = 8 << 10

// Positions is a set of places in one erasure set, which has at most 16.
type Positions uint16

// With adds a place.
func (p Positions) With(position int) Positions { return p | 1<<position }

// Has reports whether a place is among them.
func (p Positions) Has(position int) bool { return p.With(position) == p }

// Spread says which drives hold a shard of an object, and how many shards rebuild it.
type Spread struct {
	Holders Positions
	Needed  int
}

// MarshalText lets a Spread be a key in JSON.
func (s Spread) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d of %b", s.Needed, s.Holders), nil
}

// UnmarshalText reads what MarshalText wrote.
func (s *Spread) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d of %b", &s.Needed, &s.Holders)
	return err
}

// Audit is where the shards of an erasure set's objects are, once MinIO has
// healed all that it can.
//
// A drive's own heal proves less: it skips what was written after the drive was
// formatted, though peers write without that drive until they find it, up to
// 15 s later. Nor does it know of objects with less parity than the standard.
type Audit struct {
	// Spreads counts object versions.
	Spreads map[Spread]int64 `json:"spreads,omitempty"`
	// Unread counts the versions that MinIO could not examine.
	Unread int64 `json:"unread,omitempty"`
	// DriveBytes is what the objects take on one drive, if none is compressed.
	DriveBytes int64 `json:"driveBytes,omitempty"`
	// Skipped is set for a pool whose decommission has begun, which MinIO does not heal.
	Skipped bool `json:"skipped,omitempty"`
}

// Lost counts the versions that might be beyond rebuilding without those drives.
func (a Audit) Lost(without Positions) int64 {
	return a.count(func(s Spread) bool { return bits.OnesCount16(uint16(s.Holders&^without)) < s.Needed })
}

// Lacking counts the versions of which that drive might hold no shard.
func (a Audit) Lacking(position int) int64 {
	return a.count(func(s Spread) bool { return !s.Holders.Has(position) })
}

func (a Audit) count(matches func(Spread) bool) int64 {
	n := a.Unread
	for spread, versions := range a.Spreads {
		if matches(spread) {
			n += versions
		}
	}
	return n
}

// Plus returns the sum of two audits, and changes neither.
func (a Audit) Plus(other Audit) Audit {
	sum := Audit{Spreads: map[Spread]int64{}, Unread: a.Unread + other.Unread, DriveBytes: a.DriveBytes + other.DriveBytes, Skipped: a.Skipped || other.Skipped}
	maps.Copy(sum.Spreads, a.Spreads)
	for spread, versions := range other.Spreads {
		sum.Spreads[spread] += versions
	}
	return sum
}

// SkipsHealing reports whether the pool's decommission has begun. MinIO then
// reports every heal of it as finished, and does none.
func (c *Client) SkipsHealing(ctx context.Context, pool int) (bool, error) {
	if len(c.pools) == 1 {
		return false, nil
	}
	states, err := c.Pools(ctx)
	return err == nil && (pool >= len(states) || states[pool].Drain != NotDrained), err
}
