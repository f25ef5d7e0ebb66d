package minio

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/minio/madmin-go/v3"
)

const (
	// MinIO stalls a heal once 1000 results wait to be fetched.
	auditPoll        = 100 * time.Millisecond
	auditCallTimeout = 30 * time.Second
	// A heal that someone stopped reads as finished until MinIO forgets it, a
	// second later. One that did finish is kept for ten minutes.
	auditConfirmation = 2 * time.Second
	// shardOverhead is a directory and an xl.meta, at one block each.
	shardOverhead = 8 << 10
)

// Positions is a set of places in one erasure set, which has at most 16.
type Positions uint16

// With adds a place.
func (p Positions) With(position int) Positions { return p | 1<<position }

// Spread says which drives hold a shard of an object, and how many shards rebuild it.
type Spread struct {
	Holders Positions
	Needed  int
}

// Audit is where the shards of an erasure set's objects are, once MinIO has
// mended all that it can.
//
// A drive's own heal proves less: it skips what was written after the drive was
// formatted, though peers write without that drive until they find it, up to
// 15 s later. Nor does it know of objects with less parity than the standard.
type Audit struct {
	// Spreads counts object versions.
	Spreads map[Spread]int64
	// Unread counts the versions that MinIO could not examine.
	Unread int64
	// DriveBytes is what the objects take on one drive, if none is compressed.
	DriveBytes int64
	// Skipped is set for a pool whose decommission has begun, which MinIO does not heal.
	Skipped bool
}

// Lost counts the versions that might be beyond rebuilding without those drives.
func (a Audit) Lost(without Positions) int64 {
	return a.count(func(s Spread) bool { return bits.OnesCount16(uint16(s.Holders&^without)) < s.Needed })
}

// Lacking counts the versions of which that drive might hold no shard.
func (a Audit) Lacking(position int) int64 {
	return a.count(func(s Spread) bool { return s.Holders.With(position) != s.Holders })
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

// Audit heals every object of an erasure set, as `mc admin heal -r` does, and
// ends any such heal that this server runs. It takes as long as the set is
// large, and calls progress with the number of results so far.
func (c *Client) Audit(ctx context.Context, set Set, progress func(int64)) (Audit, error) {
	if skipped, err := c.isSuspended(ctx, set.Pool); skipped || err != nil {
		return Audit{Skipped: skipped}, err
	}
	run := &healRun{admin: c.admin, options: madmin.HealOpts{Recursive: true, ScanMode: madmin.HealNormalScan, Pool: &set.Pool, Set: &set.Index}}
	if err := run.start(ctx); err != nil {
		return Audit{}, fmt.Errorf("start a heal: %w", err)
	}
	audit, err := run.follow(ctx, progress)
	if err != nil {
		run.stop(context.WithoutCancel(ctx))
		return Audit{}, fmt.Errorf("follow a heal: %w", err)
	}
	audit.Skipped, err = c.isSuspended(ctx, set.Pool)
	return audit, err
}

func (c *Client) isSuspended(ctx context.Context, pool int) (bool, error) {
	if len(c.pools) == 1 {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, auditCallTimeout)
	defer cancel()
	states, err := c.Pools(ctx)
	return err == nil && (pool >= len(states) || states[pool].Drain != NotDrained), err
}

type healRun struct {
	admin   *madmin.AdminClient
	options madmin.HealOpts
	token   string
}

func (r *healRun) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, auditCallTimeout)
	defer cancel()
	started, _, err := r.admin.Heal(ctx, "", "", r.options, "", true, false)
	if r.token = started.ClientToken; err == nil && r.token == "" {
		return errors.New("MinIO refused it, perhaps because another runs")
	}
	return err
}

// stop may fail: a heal whose results nobody fetches soon stands still.
func (r *healRun) stop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	_, _, _ = r.admin.Heal(ctx, "", "", r.options, "", false, true)
}

func (r *healRun) follow(ctx context.Context, progress func(int64)) (Audit, error) {
	audit, results := Audit{Spreads: map[Spread]int64{}}, int64(0)
	for {
		status, err := r.poll(ctx, auditPoll)
		if err != nil {
			return Audit{}, err
		}
		for _, item := range status.Items {
			// MinIO hands out each result once, to whoever asks first.
			if results++; item.ResultIndex != results {
				return Audit{}, errors.New("another client fetched some of its results")
			}
			audit.add(item)
		}
		if progress(results); status.Summary == "finished" {
			_, err := r.poll(ctx, auditConfirmation)
			return audit, err
		}
	}
}

func (r *healRun) poll(ctx context.Context, after time.Duration) (madmin.HealTaskStatus, error) {
	select {
	case <-ctx.Done():
		return madmin.HealTaskStatus{}, ctx.Err()
	case <-time.After(after):
	}
	ctx, cancel := context.WithTimeout(ctx, auditCallTimeout)
	defer cancel()
	_, status, err := r.admin.Heal(ctx, "", "", r.options, r.token, false, false)
	switch {
	case err != nil:
	case status.Summary == "stopped":
		err = fmt.Errorf("MinIO gave up: %s", status.FailureDetail)
	case status.Summary == "finished" && status.StartTime.IsZero():
		// That is MinIO's answer for any heal that it does not know.
		err = errors.New("it was stopped, or its server restarted")
	}
	return status, err
}

func (a *Audit) add(item madmin.HealResultItem) {
	deleted := strings.HasPrefix(item.Detail, "Object not found") || strings.HasPrefix(item.Detail, "Version not found")
	if item.Type == madmin.HealItemBucket || deleted {
		return
	}
	// With an error MinIO may list every drive as ok, unless it came as far as finding one to mend.
	examined := item.Detail == "" || slices.ContainsFunc(item.After.Drives, func(d madmin.HealDriveInfo) bool {
		return d.State == madmin.DriveStateMissing || d.State == madmin.DriveStateCorrupt
	})
	if !examined || item.DataBlocks < 1 {
		a.Unread++
		return
	}
	spread := Spread{Needed: item.DataBlocks}
	for position, drive := range item.After.Drives {
		if drive.State == madmin.DriveStateOk {
			spread.Holders = spread.Holders.With(position)
		}
	}
	a.Spreads[spread]++
	a.DriveBytes += max(item.ObjectSize, 0)/int64(item.DataBlocks) + shardOverhead
}
