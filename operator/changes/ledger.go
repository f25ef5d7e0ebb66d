// Package changes follows each edit that calls for a disruption, from when it is seen until it has
// ended. It says whether the owner lets the edit go on now, and keeps the history of those that did.
package changes

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Ledger serves one pass over one tenant. Call Load first.
type Ledger struct {
	snapshot.Snapshot
	Client client.Client
	// Reader is uncached.
	Reader client.Reader
	Report *status.Report
	// Wanted is nil while the spec yields no generation.
	Wanted *protocol.Content

	// stored is nil if the history cannot be used.
	stored  *corev1.ConfigMap
	history history
	edit    Edit
	// asked holds the PVCs that call for their own replacement now.
	asked    []types.UID
	schedule Schedule
}

// Load reads the history and the windows. After an error, whatever depends on them waits.
func (l *Ledger) Load(ctx context.Context, in desired.Inputs, claims []*corev1.PersistentVolumeClaim) {
	l.edit, l.asked = editOf(l.Snapshot, in), asked(claims)
	var err error
	l.stored, l.history, err = read(ctx, l.Reader, l.Tenant)
	l.Report.Note(ctx, err)
	if windows := l.Tenant.Windows(); len(windows) > 0 {
		l.schedule, err = ScheduleOf(windows, l.Now)
		l.Report.Note(ctx, err)
		l.Report.RequeueWithin(l.schedule.Until.Sub(l.Now))
	}
}

// open returns the change that has not ended, or nil.
func (l *Ledger) open() *Change {
	changes := l.history.Changes
	if len(changes) == 0 || changes[len(changes)-1].Outcome != "" {
		return nil
	}
	return &changes[len(changes)-1]
}

// current returns the open change if nothing was edited since it was seen, and otherwise nil.
func (l *Ledger) current() *Change {
	scope := l.history.Scope
	if l.edit == nil || scope.Edit != l.edit.digest() || slices.ContainsFunc(l.asked, func(uid types.UID) bool { return !slices.Contains(scope.Asked, uid) }) {
		return nil
	}
	return l.open()
}

// Note records the work as a change, unless it is part of the open one. It may be only part of the work.
func (l *Ledger) Note(ctx context.Context, w Work) error {
	l.note(w)
	return l.save(ctx)
}

func (l *Ledger) note(w Work) {
	// A first boot disrupts nobody.
	if w.none() || l.edit == nil || l.stored == nil || (l.Record.Committed == nil && len(l.Record.Former) == 0) {
		return
	}
	h := &l.history
	if l.current() == nil {
		if h.Scope.Done {
			l.end(Applied)
		}
		l.end(Superseded)
		h.Changes = append(h.Changes, Change{ID: strings.ToLower(rand.Text()[:10]), Seen: l.Now.UTC().Truncate(time.Second)})
		h.Scope = scope{Edit: l.edit.digest(), Asked: l.asked, From: numberOf(l.Record.Committed)}
	}
	c := l.open()
	c.Settings = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Settings, w.Restart, l.edit.since(h.InEffect)))))
	c.Settings = c.Settings[:min(len(c.Settings), maxSettings)]
	for _, effect := range w.effects() {
		// Each kind is kept as it was first seen, before any of it was done.
		verb, _, _ := strings.Cut(effect, " ")
		if !slices.ContainsFunc(c.Effects, func(known string) bool { return strings.HasPrefix(known, verb+" ") }) {
			c.Effects = append(c.Effects, status.Clip(effect, 400))
		}
	}
	h.Scope.Done, h.Scope.Replaces = false, h.Scope.Replaces || w.Pods+w.Volumes > 0
	// An approval that was there before the change was seen is another change's.
	if w.Proposal != "" && !l.approved() && string(w.Proposal) != l.Tenant.Approval() {
		h.Scope.Proposal = w.Proposal
	}
}

func numberOf(ref *protocol.Ref) uint64 {
	if ref == nil {
		return 0
	}
	return ref.Number
}

// Conclude takes the tenant as the pass leaves it, with all its work. It ends the open change if it can, and says what a held one waits for.
func (l *Ledger) Conclude(ctx context.Context, s snapshot.Snapshot, w Work) error {
	l.Snapshot = s
	rec, h := s.Record, &l.history
	if c := l.open(); c != nil {
		l.noteProgress(c)
	}
	current := l.current() != nil
	switch {
	case l.edit == nil:
	case current && rec.HasFailed(rec.Proposed) && rec.Failed.Number > h.Scope.From && len(w.Restart) == 0:
		l.endFailed()
	case !w.none():
	case current:
		// More work may yet turn up while the tenant is busy, as when a StatefulSet is being made again. The approval covers that too.
		if h.Scope.Done = l.settled(); h.Scope.Done && len(l.Report.Findings) == 0 {
			l.end(Applied)
		}
	case h.Scope.Done, numberOf(rec.Committed) > h.Scope.From, h.Scope.Replaces && l.edit.digest() != h.InEffect.digest():
		l.end(Applied)
	default:
		l.end(Withdrawn)
	}
	l.note(w)
	if w.none() && l.open() == nil && l.edit != nil && len(l.Report.Findings) == 0 {
		h.InEffect = l.edit
	}
	err := l.save(ctx)
	l.describe(w, err == nil)
	return err
}

// endFailed waits for the way back, if there is one.
func (l *Ledger) endFailed() {
	switch rec := l.Record; {
	case !rec.HasFailed(rec.Committed):
		l.end(Reverted)
	case rec.Pending() == nil:
		l.end(Failed)
	}
}

// settled reports whether every server has said that it serves the committed generation, and so also how long it paused.
func (l *Ledger) settled() bool {
	rec := l.Record
	if l.Tenant.Spec.Stopped {
		return len(l.Pods) == 0
	}
	return rec.Committed != nil && rec.Pending() == nil && rec.Replacing == nil && rec.Verified.Is(rec.Committed) &&
		!slices.ContainsFunc(rec.Members(), func(pod string) bool { return !l.Pods.Serves(pod, rec.Committed.Number) })
}

func (l *Ledger) noteProgress(c *Change) {
	if c.ApprovedBy == "" && l.approved() {
		c.ApprovedBy = approver(l.Tenant)
	}
	committed := l.Record.Committed
	if numberOf(committed) <= l.history.Scope.From || !l.Record.Verified.Is(committed) {
		return
	}
	for name := range l.Pods {
		if pause := l.Pods.Agent(name).Pause; pause.Generation == committed.Number && pause.Milliseconds > c.PauseMilliseconds[pause.Generation] {
			if c.PauseMilliseconds == nil {
				c.PauseMilliseconds = map[uint64]int64{}
			}
			c.PauseMilliseconds[pause.Generation] = pause.Milliseconds
		}
	}
}

func (l *Ledger) end(outcome Outcome) {
	if c := l.open(); c != nil {
		c.Outcome, c.Ended, l.history.Scope = outcome, l.Now.UTC().Truncate(time.Second), scope{}
	}
}

// Summary is for people.
func (c Change) Summary() string { return sentence(c.Effects) }

// Pause sums up the measured pauses, or is "".
func (c Change) Pause() string {
	var sum int64
	for _, milliseconds := range c.PauseMilliseconds {
		sum += milliseconds
	}
	if sum == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f s", float64(sum)/1000)
}
