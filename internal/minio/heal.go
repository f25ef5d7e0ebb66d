package minio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/minio/madmin-go/v3"
)

// ErrHealLost says that a heal must start over, because some of its results will never come.
var ErrHealLost = errors.New("the heal broke off")

// HealTarget is what MinIO should heal, in one erasure set.
type HealTarget struct {
	Set Set `json:"set"`
	// Bucket is "" for MinIO's own settings and users.
	Bucket string `json:"bucket,omitempty"`
	// Key is the name of one object if Exact is set, and otherwise a prefix.
	Key   string `json:"-"`
	Exact bool   `json:"-"`
}

// PrefixTarget covers every key with that prefix. MinIO does not decode the
// prefix of a heal, so it is cut at the first character that a URL would escape.
func PrefixTarget(set Set, bucket, prefix string) HealTarget {
	// MinIO refuses a prefix whose last part is made of dots.
	return HealTarget{Set: set, Bucket: bucket, Key: strings.TrimRight(plainPath.FindString(prefix), ".")}
}

// ObjectTarget covers that key and, if it cannot be named exactly, others that begin like it.
func ObjectTarget(set Set, bucket, key string) HealTarget {
	t := PrefixTarget(set, bucket, key)
	t.Exact = t.Key == key
	return t
}

var plainPath = regexp.MustCompile(`^[\w./~+=,:@-]*`)

func (t HealTarget) options() madmin.HealOpts {
	return madmin.HealOpts{Recursive: !t.Exact, ScanMode: madmin.HealNormalScan, Pool: &t.Set.Pool, Set: &t.Set.Index}
}

// HealRun is a heal that one server carries out. It goes on without its client,
// until 1,000 results wait to be fetched, and is kept for ten minutes after its end.
type HealRun struct {
	HealTarget
	Token   string `json:"token"`
	Results int64  `json:"results"`
	Found   Audit  `json:"found"`
	// Offline holds the drives that did not answer for some object.
	Offline Positions `json:"offline,omitempty"`
	// Finished is also true of a heal that someone has stopped, until MinIO forgets
	// it a second later. A poll after that tells the two apart.
	Finished bool `json:"finished,omitempty"`
}

// StartHeal begins a heal, and ends any other of that very target on this server.
// MinIO refuses while it heals a target whose name begins with this one's, or the reverse.
func (c *Client) StartHeal(ctx context.Context, target HealTarget) (HealRun, error) {
	started, _, err := c.admin.Heal(ctx, target.Bucket, target.Key, target.options(), "", true, false)
	switch {
	case adminCode(err) == "XMinioHealOverlappingPaths", err == nil && started.ClientToken == "":
		// MinIO's own words would name the other's object.
		return HealRun{}, errors.New("another heal, such as mc admin heal, runs on that server")
	case err != nil:
		return HealRun{}, fmt.Errorf("start a heal: %w", WithoutURL(err))
	}
	return HealRun{HealTarget: target, Token: started.ClientToken}, nil
}

// StopHeal ends the heal of a target, and returns once it has ended.
func (c *Client) StopHeal(ctx context.Context, target HealTarget) error {
	_, _, err := c.admin.Heal(ctx, target.Bucket, target.Key, target.options(), "", false, true)
	return WithoutURL(err)
}

// PollHeal returns the run with the results that have come since. After any error
// but ErrHealLost it may be asked again.
func (c *Client) PollHeal(ctx context.Context, run HealRun) (HealRun, error) {
	_, status, err := c.admin.Heal(ctx, run.Bucket, run.Key, run.options(), run.Token, false, false)
	switch {
	case adminCode(err) == "XMinioHealInvalidClientToken":
		return run, fmt.Errorf("%w: another took its place", ErrHealLost)
	case err != nil:
		return run, fmt.Errorf("follow a heal: %w", WithoutURL(err))
	case status.Summary == "stopped":
		return run, fmt.Errorf("%w: MinIO gave up", ErrHealLost)
	case status.Summary == "finished" && status.StartTime.IsZero():
		// That is MinIO's answer for any heal that it does not know.
		return run, fmt.Errorf("%w: it was stopped, or its server restarted", ErrHealLost)
	}
	run.Found = run.Found.Plus(Audit{})
	for _, item := range status.Items {
		// MinIO hands out each result once, to whoever asks first.
		run.Results++
		if item.ResultIndex != run.Results {
			return run, fmt.Errorf("%w: some of its results are missing", ErrHealLost)
		}
		if run.Bucket == "" && item.Type == madmin.HealItemBucket {
			// MinIO heals its own objects only as the first part of everything.
			run.Finished = true
			return run, c.StopHeal(ctx, run.HealTarget)
		}
		run.add(item)
	}
	run.Finished = status.Summary == "finished"
	return run, nil
}

func (r *HealRun) add(item madmin.HealResultItem) {
	deleted := strings.HasPrefix(item.Detail, "Object not found") || strings.HasPrefix(item.Detail, "Version not found")
	if item.Type == madmin.HealItemBucket || deleted {
		return
	}
	spread := Spread{Needed: item.DataBlocks}
	for position, drive := range item.After.Drives {
		switch drive.State {
		case madmin.DriveStateOk:
			spread.Holders = spread.Holders.With(position)
		case madmin.DriveStateOffline:
			r.Offline = r.Offline.With(position)
		}
	}
	// With an error MinIO may list every drive as ok, unless it came as far as finding one to heal.
	examined := item.Detail == "" || slices.ContainsFunc(item.After.Drives, func(d madmin.HealDriveInfo) bool {
		return d.State == madmin.DriveStateMissing || d.State == madmin.DriveStateCorrupt
	})
	if !examined || item.DataBlocks < 1 {
		r.Found.Unread++
		return
	}
	r.Found.Spreads[spread]++
	r.Found.DriveBytes += max(item.ObjectSize, 0)/int64(item.DataBlocks) + shardOverhead
}

// Healed is an object without versioning of which a heal has just rewritten a pod's copy.
type Healed struct {
	Bucket, Key string
	// Whole holds the drives of its erasure set that have it now.
	Whole Positions
}

// WatchHeals tells of each such heal, on whichever server and for whatever cause
// it ran, until the context or the connection ends. Then it returns the cause.
func (c *Client) WatchHeals(ctx context.Context, pod string, healed func(Healed)) (err error) {
	// madmin blocks until each entry is taken, so the channel is read to its end.
	for entry := range c.admin.ServiceTrace(ctx, madmin.ServiceTraceOpts{Healing: true}) {
		err = cmp.Or(err, entry.Err)
		if found, concerns := healedOn(pod, entry.Trace); concerns && ctx.Err() == nil {
			healed(found)
		}
	}
	return err
}

func healedOn(pod string, trace madmin.TraceInfo) (Healed, bool) {
	item := trace.HealResult
	if item == nil || trace.Error != "" || (item.VersionID != "" && item.VersionID != "null") {
		return Healed{}, false
	}
	healed := Healed{Bucket: item.Bucket, Key: item.Object}
	for position, drive := range item.After.Drives {
		if drive.State == madmin.DriveStateOk {
			healed.Whole = healed.Whole.With(position)
		}
	}
	return healed, slices.ContainsFunc(item.Before.Drives, func(drive madmin.HealDriveInfo) bool {
		return drive.State != madmin.DriveStateOk && strings.Contains(drive.Endpoint, "://"+pod+".")
	})
}
