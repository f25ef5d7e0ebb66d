package heal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/servers"
)

const (
	// workTime is how long one pass goes on with an audit, and so keeps the tenant's worker.
	workTime = time.Second
	runPoll  = 25 * time.Millisecond
	// callTimeout is long, because the results of a poll that is given up are lost.
	callTimeout = 30 * time.Second
	// confirmAfter is when MinIO has forgotten a heal that someone stopped.
	confirmAfter = 2 * time.Second
)

// progress is how far an audit has come. The heal runs in MinIO, so the next
// operator goes on where this one stopped, even in the middle of a bucket.
type progress struct {
	// Done names the last bucket that is done, in the order of names. It is "" for
	// MinIO's own objects, which come first, and nil before those.
	Done    *string     `json:"done,omitempty"`
	Found   minio.Audit `json:"found"`
	Results int64       `json:"results"`
	// Pod's server has Run, and has had the Unconfirmed.
	Pod         string         `json:"pod,omitempty"`
	Run         *minio.HealRun `json:"run,omitempty"`
	Unconfirmed []unconfirmed  `json:"unconfirmed,omitempty"`
	// Trouble is set while the last step has failed.
	Trouble bool `json:"trouble,omitempty"`
}

// unconfirmed is a heal that reads as finished, and may have been stopped.
type unconfirmed struct {
	Run minio.HealRun `json:"run"`
	// Before is what Done was without it.
	Before *string   `json:"before,omitempty"`
	Ended  time.Time `json:"ended"`
}

func (a *audit) describe(now time.Time) string {
	results := a.Results
	if a.Run != nil {
		results += a.Run.Results
	}
	text := fmt.Sprintf("%d so far", results)
	if took := now.Sub(a.Began); took >= time.Minute {
		text += fmt.Sprintf(", %d a second", results/int64(took.Seconds()))
	}
	if a.Trouble {
		text += "; the last step failed, and the operator's log says why"
	}
	return text
}

// stopRuns ends the heals of all audits but one. A heal that nobody follows stands still, and blocks others.
func (h *Healer) stopRuns(ctx context.Context, except *audit) {
	for _, a := range h.state.Audits {
		if a == except || a.Run == nil {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, servers.AskTimeout)
		if admin, err := h.Servers.Dial(a.Pod); err == nil {
			// If this fails, its server has most likely restarted. Else the next heal says that another runs.
			_ = admin.StopHeal(ctx, a.Run.HealTarget)
		}
		cancel()
		a.Run = nil
	}
}

// work goes on with an audit. A failure costs at most the bucket that it is in.
func (h *Healer) work(ctx context.Context, a *audit) {
	if !slices.Contains(h.serving(), a.Pod) {
		a.Pod, a.Run = h.serving()[0], nil
		a.redoUnconfirmed()
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	admin, err := h.Servers.Dial(a.Pod)
	if err == nil {
		err = h.healBuckets(ctx, admin, a)
	}
	a.Trouble = err != nil
	if err != nil {
		log.FromContext(ctx).Info("A step of an audit failed", "pool", a.Set.Pool, "set", a.Set.Index, "error", err.Error())
	}
}

func (h *Healer) healBuckets(ctx context.Context, admin servers.Admin, a *audit) error {
	skipped, err := admin.SkipsHealing(ctx, a.Set.Pool)
	if err != nil {
		return err
	}
	if skipped {
		a.progress, a.Ended = progress{Found: minio.Audit{Skipped: true}}, h.Now
		return nil
	}
	if err := a.confirm(ctx, admin, h.Now); err != nil {
		return err
	}
	buckets, err := admin.Buckets(ctx)
	if err != nil {
		return err
	}
	todo := slices.DeleteFunc(append([]string{""}, slices.Sorted(slices.Values(buckets))...), func(name string) bool { return a.Done != nil && name <= *a.Done })
	deadline := time.Now().Add(workTime)
	for len(todo) > 0 || a.Run != nil {
		if a.Run == nil {
			run, err := admin.StartHeal(ctx, minio.HealTarget{Set: a.Set, Bucket: todo[0]})
			if err != nil {
				return err
			}
			a.Run = &run
		}
		if err := h.follow(ctx, admin, a); err != nil {
			return err
		}
		todo = slices.DeleteFunc(todo, func(name string) bool { return a.Done != nil && name <= *a.Done })
		if time.Now().After(deadline) {
			return nil
		}
		if a.Run != nil {
			time.Sleep(runPoll)
		}
	}
	if len(a.Unconfirmed) == 0 {
		a.Ended = h.Now
	}
	return nil
}

// follow fetches the results of the audit's run, and counts them once it has finished.
func (h *Healer) follow(ctx context.Context, admin servers.Admin, a *audit) error {
	run, err := admin.PollHeal(ctx, *a.Run)
	if err == nil && slices.ContainsFunc(minio.PlacesOf(h.pools(), a.Set.Pool), func(p minio.Place) bool {
		return p.Set == a.Set && run.Offline.Has(p.Position) && h.survey.Drives[p.Slot].Whole()
	}) {
		err = fmt.Errorf("%w: a drive did not answer for some objects", minio.ErrHealLost)
	}
	if errors.Is(err, minio.ErrHealLost) {
		a.Run = nil
		return errors.Join(err, admin.StopHeal(ctx, run.HealTarget))
	}
	if err != nil {
		return err
	}
	a.Run = &run
	if !run.Finished {
		return nil
	}
	a.Found, a.Results = a.Found.Plus(run.Found), a.Results+run.Results
	if run.Bucket != "" {
		ended := minio.HealRun{HealTarget: run.HealTarget, Token: run.Token, Results: run.Results}
		a.Unconfirmed = append(a.Unconfirmed, unconfirmed{Run: ended, Before: a.Done, Ended: h.Now.Add(workTime)})
	}
	a.Done, a.Run = &run.Bucket, nil
	return nil
}

func (a *audit) confirm(ctx context.Context, admin servers.Admin, now time.Time) error {
	for len(a.Unconfirmed) > 0 && now.Sub(a.Unconfirmed[0].Ended) >= confirmAfter {
		_, err := admin.PollHeal(ctx, a.Unconfirmed[0].Run)
		if errors.Is(err, minio.ErrHealLost) {
			a.redoUnconfirmed()
			if run := a.Run; run != nil {
				a.Run, err = nil, errors.Join(err, admin.StopHeal(ctx, run.HealTarget))
			}
		}
		if err != nil {
			return err
		}
		a.Unconfirmed = a.Unconfirmed[1:]
	}
	return nil
}

// redoUnconfirmed counts some objects twice, which errs on the safe side.
func (a *audit) redoUnconfirmed() {
	if len(a.Unconfirmed) > 0 {
		a.Done, a.Unconfirmed = a.Unconfirmed[0].Before, nil
	}
}
