package agent

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

const (
	// inspectInterval is how soon a drive that a person has fixed is noticed.
	inspectInterval = 3 * time.Second
	vouchTimeout    = 15 * time.Second
	vouchInterval   = 500 * time.Millisecond
)

// inspecting is what the agent knows of its drives beyond the launcher's word.
type inspecting struct {
	inspectedAt time.Time
	// vouching says that the pool's other servers are being asked, and vouched that one could read.
	vouching, vouched bool
}

// inspects says whether the pod is before a first boot: its container's, or its record's.
func (a *agent) inspects() bool {
	state := a.server.state
	return a.record != nil && a.launcherKnows(control.OpSearch) && state.Generation == "" && (state.Starts == 0 || a.record.Committed == nil)
}

// lookAtDrives keeps the inspection up to date, outside rounds, which it could delay.
func (a *agent) lookAtDrives() {
	if a.inspects() && a.record.Round == nil && time.Since(a.inspecting.inspectedAt) >= inspectInterval {
		a.inspecting.inspectedAt = time.Now()
		a.command(control.OpInspect, nil)
	}
}

func (a *agent) inspection() *names.Inspection {
	state := a.server.state
	if !a.inspects() || state.DrivesUsed {
		return nil
	}
	verified := a.record.Verified
	return &names.Inspection{SubPath: state.SubPath, Drives: state.Drives, HeldData: verified != nil && verified.Pools.Has(a.Pod)}
}

// blank reports that no drive has a format, and that no peer has shown the pool's
// data to be there without them. If no pod of a pool that has served started in
// that state, MinIO can never format the pool afresh, as it would to all-blank drives.
func (a *agent) blank() bool {
	state := a.server.state
	formatted := slices.ContainsFunc(state.Drives, func(drive names.Drive) bool { return drive.Formatted })
	return state.Starts == 0 && len(state.Drives) > 0 && !formatted && !a.inspecting.vouched
}

// seekVouching asks the pool's other servers for as long as blank drives keep MinIO from starting.
func (a *agent) seekVouching(ctx context.Context) {
	if a.inspecting.vouching || !a.node.Status().AwaitsData {
		return
	}
	gen, found := a.disk.Generation(a.record.Committed.ID)
	if !found {
		return
	}
	a.inspecting.vouching = true
	go func() {
		reads := a.poolReads(ctx, gen)
		if !reads {
			sleep(ctx, vouchInterval)
		}
		a.post(ctx, func() {
			a.inspecting.vouching, a.inspecting.vouched = false, reads
			if reads {
				a.retellProcess()
			}
		})
	}()
}

func (a *agent) poolReads(ctx context.Context, gen protocol.Generation) bool {
	ctx, cancel := context.WithTimeout(ctx, vouchTimeout)
	defer cancel()
	var peers []string
	for _, pool := range gen.Pools {
		if pool.Has(a.Pod) {
			peers = slices.DeleteFunc(pool.Members(), func(pod string) bool { return pod == a.Pod })
		}
	}
	answers := make(chan bool, len(peers))
	for _, pod := range peers {
		go func() {
			client, err := minio.NewClient(net.JoinHostPort(a.host(pod), strconv.Itoa(names.MinIOPort)), a.host(pod), gen.Content)
			answers <- err == nil && client.Reads(ctx)
		}()
	}
	for range peers {
		if <-answers {
			return true
		}
	}
	return false
}
