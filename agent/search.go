package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// maxSearchTime leaves the search within a round time to end before the round does.
const maxSearchTime = protocol.RoundTimeout / 2

var (
	errOldLauncher = errors.New("the launcher is of an earlier release, and cannot search the drives; delete the pod")
	errNoServer    = errors.New("no MinIO runs here to tell whether the files on the drives are objects")
)

// searches is the agent's side of the launcher's searches for objects (rule 10).
type searches struct {
	waiting map[uint64]chan control.Searched
	// remains is the last object found. It counts while its generation is pending.
	remains *names.Remains
}

// driveError is a fault of one drive, which the operator reports with the name of its PVC.
type driveError struct{ path, fault string }

func (e *driveError) Error() string { return "drive " + e.path + " " + e.fault }

// driveOf returns the mount point of the drive that only a person can fix, or "".
func driveOf(err error) string {
	if fault, ok := errors.AsType[*driveError](err); ok {
		return fault.path
	}
	return ""
}

// objectError is a file that is, or may be, part of an object.
type objectError struct{ drive, bucket string }

func (e *objectError) Error() string {
	return fmt.Sprintf("drive %s still holds an object of bucket %s", e.drive, e.bucket)
}

// searchInRound excuses nothing new: no MinIO runs that could be asked.
func (a *agent) searchInRound(ctx context.Context, search protocol.Search) {
	target := a.record.Round.Target.ID
	go func() {
		drives, err := a.searchDrives(ctx, nil)
		if err == nil {
			err = anyFind(drives)
		}
		a.post(ctx, func() {
			a.noteRemains(target, err)
			if err != nil {
				a.Log.Warn("the pool cannot leave", "reason", err)
			}
			a.raise(protocol.Searched{Round: search.Round, Empty: err == nil})
		})
	}()
}

func anyFind(drives []control.SearchedDrive) error {
	for _, drive := range drives {
		if len(drive.Finds) > 0 {
			return &objectError{drive.Path, drive.Finds[0].Bucket}
		}
	}
	return nil
}

func (a *agent) noteRemains(target protocol.ID, err error) {
	if found, ok := errors.AsType[*objectError](err); ok {
		a.searches.remains = &names.Remains{Generation: string(target), Drive: found.drive, Bucket: found.bucket}
	} else if err == nil {
		a.searches.remains = nil
	}
}

// searchAhead looks while MinIO serves, which spares the tenant a round that
// would fail, and has MinIO tell objects from what a drain leaves behind.
//
// A file is excused only as it was when the search saw it, before MinIO was asked.
// So whichever pod asks last about an object counts every copy that any pod has
// excused, and excused copies can never add up to an object.
func (a *agent) searchAhead(ctx context.Context) error {
	for harmless := []string(nil); ; {
		began := time.Now()
		drives, err := a.searchDrives(ctx, harmless)
		if err != nil {
			return err
		}
		if anyFind(drives) == nil {
			if time.Since(began) > maxSearchTime {
				return fmt.Errorf("a search of the drives takes more than %s, too long for a restart; they hold too many empty folders or lone delete markers", maxSearchTime)
			}
			return nil
		}
		harmless, err = a.excuse(ctx, drives)
		if err != nil {
			return err
		}
	}
}

// excuse returns the fingerprints of all finds, if none of them matters.
func (a *agent) excuse(ctx context.Context, drives []control.SearchedDrive) (harmless []string, err error) {
	client, err := a.runningServer(ctx)
	if err != nil {
		// Under a record that commits nothing no server will start, so the pool must first come back.
		staysDown, _ := ask(ctx, a, func() bool { return a.record.Committed == nil })
		if staysDown {
			return nil, anyFind(drives)
		}
		return nil, err
	}
	asked := map[[2]string]bool{}
	for _, drive := range drives {
		for _, find := range drive.Finds {
			harmless = append(harmless, find.Fingerprint)
			name := [2]string{find.Bucket, find.File}
			if asked[name] {
				continue
			}
			asked[name] = true
			asking, cancel := context.WithTimeout(ctx, verifyTimeout)
			matters, err := client.Matters(asking, a.Pod, find.Bucket, find.File)
			cancel()
			if err != nil {
				return nil, fmt.Errorf("search bucket %s: %w", find.Bucket, err)
			}
			if matters {
				return nil, &objectError{drive.Path, find.Bucket}
			}
		}
	}
	return harmless, nil
}

func (a *agent) runningServer(ctx context.Context) (*minio.Client, error) {
	gen, _ := ask(ctx, a, func() protocol.Generation {
		gen, _ := a.disk.Generation(protocol.ID(a.server.state.Generation))
		return gen
	})
	if gen.ID == "" {
		return nil, errNoServer
	}
	return a.localClient(gen)
}

// searchDrives returns an error unless every drive could be searched.
func (a *agent) searchDrives(ctx context.Context, harmless []string) ([]control.SearchedDrive, error) {
	type begun struct {
		answer <-chan control.Searched
		listed bool
		err    error
	}
	search, ok := ask(ctx, a, func() begun {
		answer, err := a.beginSearch(harmless)
		return begun{answer, a.record.Committed != nil, err}
	})
	if !ok || search.err != nil {
		return nil, errors.Join(search.err, ctx.Err())
	}
	for overdue := time.After(protocol.RoundTimeout); ; {
		select {
		case answer, answered := <-search.answer:
			if !answered {
				return nil, errNoLauncher
			}
			return answer.Drives, unsearched(answer.Drives, search.listed)
		case <-overdue:
			a.post(ctx, func() { a.problems.apply = "the search of the drives for objects does not end; a drive may hang" })
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// unsearched does not take a blank drive of a listed pool for an empty one. MinIO
// formats a new drive within seconds, so this may be a mount that hides the real one.
func unsearched(drives []control.SearchedDrive, listed bool) error {
	for _, drive := range drives {
		switch {
		case drive.Problem != "":
			return &driveError{drive.Path, "cannot be searched for objects: " + drive.Problem}
		case drive.Blank && listed:
			return &driveError{drive.Path, "is blank, and shows nothing until MinIO has formatted it"}
		}
	}
	return nil
}

func (a *agent) beginSearch(harmless []string) (<-chan control.Searched, error) {
	switch {
	case a.server.conn == nil:
		return nil, errNoLauncher
	case !a.launcherKnows(control.OpSearch):
		return nil, errOldLauncher
	}
	s, answer := &a.searches, make(chan control.Searched, 1)
	if s.waiting == nil {
		s.waiting = map[uint64]chan control.Searched{}
	}
	// Random, so that a search which an earlier agent began answers none of ours.
	number := rand.Uint64()
	s.waiting[number] = answer
	a.tell(control.Command{Op: control.OpSearch, Search: &control.Search{Number: number, Harmless: harmless}})
	return answer, nil
}

func (s *searches) onAnswer(answer control.Searched) {
	if waiter := s.waiting[answer.Number]; waiter != nil {
		waiter <- answer
		delete(s.waiting, answer.Number)
	}
}

func (s *searches) abort() {
	for _, waiter := range s.waiting {
		close(waiter)
	}
	s.waiting = nil
}

// showProof says nothing for a tenant of one pool, which cannot lose it.
func (a *agent) showProof(status *names.AgentStatus) {
	if a.record == nil {
		return
	}
	if committed := a.record.Committed; committed == nil || len(committed.Pools) > 1 {
		status.ProvesEmpty = a.launcherKnows(control.OpSearch)
	}
	pending := a.record.Pending()
	if remains := a.searches.remains; remains != nil && (pending == nil || string(pending.ID) != remains.Generation) {
		a.searches.remains = nil
	}
	status.Remains = a.searches.remains
}
