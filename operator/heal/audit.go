package heal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/snapshot"
)

const (
	// shelfLife is how long after its end an audit may permit a step. While a
	// related audit or catch-up is under way, the operator may be out for resumeWithin.
	shelfLife    = time.Minute
	resumeWithin = time.Hour
	// coverLife is how long an audit permits a volume's deletion without another look at what was written since.
	coverLife = 5 * time.Second
	// abandonAfter is when MinIO, too, gives up a heal that nobody follows.
	abandonAfter = 24 * time.Hour
	// An audit that refused a step is repeated after this, or after ten times its own length, so that healing does not run for ever.
	auditRest = 20 * time.Second
)

// audit heals and counts every object of an erasure set, bucket by bucket.
type audit struct {
	Set minio.Set `json:"set"`
	// Drives identifies the drives that it speaks of. It is void once they differ.
	Drives string    `json:"drives"`
	Began  time.Time `json:"began"`
	Ended  time.Time `json:"ended,omitzero"`
	// Asked says that it began for a step, and so has measured all that was stored when the owner asked for that.
	Asked bool `json:"asked,omitempty"`
	progress
	// Covers is a time before which every write is counted. Covered says that a
	// catch-up has moved it past the audit's end, or that no agent can.
	Covers  time.Time `json:"covers"`
	Covered bool      `json:"covered,omitempty"`
	Expired bool      `json:"expired,omitempty"`
	// Former is what the audit before it found, which stands until this one has ended.
	Former *minio.Audit `json:"former,omitempty"`
}

func (a *audit) finished() bool { return !a.Ended.IsZero() }

func (a *audit) rested(now time.Time) bool {
	return now.Sub(a.Ended) >= max(auditRest, 10*a.Ended.Sub(a.Began))
}

func (h *Healer) auditOf(set minio.Set) *audit {
	if i := slices.IndexFunc(h.state.Audits, func(a *audit) bool { return a.Set == set }); i >= 0 {
		return h.state.Audits[i]
	}
	return nil
}

func (h *Healer) finishedAudits(pool int) []*audit {
	return slices.DeleteFunc(slices.Clone(h.state.Audits), func(a *audit) bool { return a.Set.Pool != pool || !a.finished() || a.Expired })
}

// expireAudits keeps the finished audits alive for as long as a step may be waiting for the rest of its proof.
func (h *Healer) expireAudits() {
	idle, limit := h.Now.Sub(h.state.Audited), shelfLife
	if idle >= abandonAfter {
		h.state.Audits = nil
	}
	if slices.ContainsFunc(h.state.Audits, func(a *audit) bool { return !a.Covered && !a.Expired }) {
		limit = resumeWithin
	}
	for _, a := range h.state.Audits {
		a.Expired = a.Expired || (a.finished() && idle >= limit)
	}
}

// drivesOf changes when a PVC of the set's pool is replaced, or a drive of the set fails, returns or is filled anew.
func (h *Healer) drivesOf(ctx context.Context, set minio.Set) (_ string, err error) {
	if h.claims == nil {
		h.claims, err = snapshot.ReadClaims(ctx, h.Reader, h.Tenant.Namespace)
	}
	names, text := slices.Sorted(maps.Keys(h.claims)), ""
	for _, place := range minio.PlacesOf(h.pools(), set.Pool) {
		if place.Set != set {
			continue
		}
		for _, name := range names {
			if strings.HasSuffix(name, "-"+place.Pod) {
				text += string(h.claims[name].UID)
			}
		}
		drive := h.survey.Drives[place.Slot]
		text += fmt.Sprintln("", drive.Whole(), drive.Heal.Started.Unix())
	}
	return snapshot.Digest(text), err
}

// audits returns those that speak of the drives as the survey found them.
func (h *Healer) audits(ctx context.Context) (map[minio.Set]safety.Audit, error) {
	known := map[minio.Set]safety.Audit{}
	for _, a := range h.state.Audits {
		if a.Set.Pool >= len(h.pools()) || h.survey.Silent != "" {
			continue
		}
		drives, err := h.drivesOf(ctx, a.Set)
		if err != nil {
			return nil, err
		}
		switch due := h.state.Pools[h.pools()[a.Set.Pool].Name].CatchUp != nil; {
		case drives != a.Drives:
		case !a.finished():
			known[a.Set] = safety.Audit{Found: a.Former, Rested: true, Progress: a.describe(h.Now)}
		case !a.Expired && (due || !a.Covered):
			known[a.Set] = safety.Audit{Found: a.Former, Rested: true, Progress: "what was written meanwhile comes last"}
		default:
			known[a.Set] = safety.Audit{Found: &a.Found, Fresh: !a.Expired, Behind: !a.Asked || h.Now.Sub(h.state.Audited) >= coverLife, Rested: a.rested(h.Now)}
		}
	}
	return known, nil
}

// Audit takes the audit of an erasure set a step further, or starts one if the last is out of date.
// One that has just ended is only extended to what was written since. It needs a complete Survey.
func (h *Healer) Audit(ctx context.Context, set minio.Set) error {
	h.Report.RequeueWithin(poll)
	p := h.state.Pools[h.pools()[set.Pool].Name]
	if c := p.CatchUp; c != nil {
		// One thing at a time: MinIO refuses heals whose targets overlap.
		c.ForAudit = true
		return h.save(ctx)
	}
	notBefore := time.Time{}
	if a := h.auditOf(set); a != nil && (!a.Asked || (a.Covered && a.rested(h.Now))) {
		notBefore = h.Now
	}
	a, err := h.stepAudit(ctx, set, notBefore)
	if err != nil {
		return errors.Join(err, h.save(ctx))
	}
	a.Asked = true
	if a.finished() {
		if _, enough := h.walkers(set.Pool); enough && !a.Found.Skipped {
			h.makeDue(h.pools()[set.Pool].Name).ForAudit = true
		} else {
			a.Covered, h.state.Audited = true, h.Now
		}
	}
	return h.save(ctx)
}

// auditAll works on the first set of the pool that has no finished audit from after that time, and describes it.
func (h *Healer) auditAll(ctx context.Context, pool int, after time.Time) (why string, err error) {
	if after.IsZero() || !h.state.Pools[h.pools()[pool].Name].CatchUp.Issued.IsZero() {
		return "", nil
	}
	for _, set := range minio.SetsOf(h.pools(), pool) {
		a, err := h.stepAudit(ctx, set, after)
		if err != nil {
			return "", err
		}
		if !a.finished() {
			h.Report.RequeueWithin(poll)
			return fmt.Sprintf("MinIO is checking and healing every object of erasure set %d (%s)", set.Index+1, a.describe(h.Now)), nil
		}
	}
	return "", nil
}

// stepAudit goes on with the set's audit if that still holds and began no earlier than notBefore, and otherwise begins another.
func (h *Healer) stepAudit(ctx context.Context, set minio.Set, notBefore time.Time) (*audit, error) {
	drives, err := h.drivesOf(ctx, set)
	if err != nil {
		return nil, err
	}
	a := h.auditOf(set)
	if a == nil || a.Drives != drives || a.Expired || a.Began.Before(notBefore) {
		next := &audit{Set: set, Drives: drives, Began: h.Now, Covers: h.Now}
		if a != nil && a.finished() && a.Drives == drives {
			next.Former = &a.Found
		}
		h.stopRuns(ctx, nil)
		h.state.Audits = append(slices.DeleteFunc(h.state.Audits, func(other *audit) bool { return other == a }), next)
		a = next
	}
	if !a.finished() {
		h.stopRuns(ctx, a)
		h.work(ctx, a)
		h.state.Audited = h.Now
	}
	return a, nil
}
