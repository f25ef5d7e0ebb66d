package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

const (
	minCheckDelay = 100 * time.Millisecond
	maxCheckDelay = 5 * time.Second
	checkPatience = 3 * time.Second
)

var errNoLauncher = errors.New("the minio container is not running, or does not answer")

// apply checks what can be checked while MinIO still serves. The annotation
// follows, and only that tells the protocol.
func (a *agent) apply(ctx context.Context, work protocol.Apply) {
	if a.cancelApply != nil {
		a.cancelApply()
	}
	ctx, a.cancelApply = context.WithCancel(ctx)
	a.problems.apply, a.problems.applyDrive, a.problems.rejected, a.shown.awaited = "", "", nil, ""
	trial := &trial{agent: a, target: work.Target}
	newPeers := a.record.Committed == nil || !a.record.Committed.Pools.SameList(work.Target.Pools)
	a.retry(ctx, patience{minCheckDelay, maxCheckDelay, 10, checkPatience},
		func() error {
			if err := a.check(ctx, work, newPeers); err != nil {
				return err
			}
			return trial.check(ctx)
		},
		func() {
			a.problems.apply, a.problems.applyDrive, a.problems.rejected = "", "", nil
			a.noteRemains(work.Target.ID, nil)
			a.showApplied(work.Target)
		},
		func(err error) {
			if why, ok := errors.AsType[rejection](err); ok {
				a.problems.apply, a.problems.rejected = "", &names.Rejected{Generation: string(work.Target.ID), Why: string(why)}
				return
			}
			a.problems.apply = describe(fmt.Sprint("cannot apply generation ", work.Target.Number), err)
			a.problems.applyDrive = driveOf(err)
			a.noteRemains(work.Target.ID, err)
		})
}

func (a *agent) check(ctx context.Context, work protocol.Apply, newPeers bool) error {
	state, err := a.launcherState(ctx, work.Joining)
	if err != nil {
		return err
	}
	if _, found := binaries(state).For(work.Target); !found && work.Target.Pools.Has(a.Pod) {
		return errors.New(cmp.Or(state.Problem, "the pod does not have the MinIO binary of "+work.Target.Image+" yet"))
	}
	if work.Joining {
		if err := checkNewDrives(state.Drives); err != nil {
			return err
		}
	}
	if work.Leaving {
		if err := a.searchAhead(ctx); err != nil {
			return err
		}
	}
	if newPeers {
		_, err = a.resolveAll(ctx, work.Target.Pools.Members())
	}
	return err
}

// launcherState returns the launcher's state, with a new look at the drives if inspect is set.
func (a *agent) launcherState(ctx context.Context, inspect bool) (control.State, error) {
	if inspect {
		a.post(ctx, func() { a.command(control.OpInspect, nil) })
	}
	for deadline := time.Now().Add(maxCheckDelay); time.Now().Before(deadline); sleep(ctx, minCheckDelay/4) {
		s, ok := ask(ctx, a, func() server { return a.server })
		if !ok || s.conn == nil {
			break
		}
		if s.state.Seq >= s.sent {
			return s.state, nil
		}
	}
	return control.State{}, errNoLauncher
}

// checkNewDrives admits only blank drives to a new pool. With another
// deployment's, no server of the tenant would start; with this one's, what an
// earlier pool left behind would come back as objects.
func checkNewDrives(drives []control.Drive) error {
	for _, drive := range drives {
		switch {
		case drive.Formatted:
			return &driveError{drive.Path, fmt.Sprintf("already belongs to MinIO deployment %q; it is left untouched, so give the pool empty volumes", drive.Deployment)}
		case drive.Elsewhere != "":
			return &driveError{drive.Path, "holds a MinIO store in " + drive.Elsewhere + "; it is left untouched, so give the pool empty volumes"}
		case drive.Problem != "":
			return &driveError{drive.Path, "cannot be written: " + drive.Problem}
		}
	}
	return nil
}
