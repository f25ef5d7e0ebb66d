package publish

import (
	"fmt"
	"time"

	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	// The first edit of a burst goes out at once, and the rest when none has
	// come for quietTime: two restarts at most. longestBurst keeps a source
	// that never rests from starving the tenant.
	quietTime    = 3 * time.Second
	longestBurst = time.Minute
	// verifyTime is how long an edit waits for the committed generation to be
	// verified, and so to become the one that a failure goes back to.
	verifyTime = 15 * time.Second
)

// pace decides when a new generation may be proposed.
type pace struct {
	wanted              *protocol.Content
	firstEdit, lastEdit time.Time

	committed   protocol.ID
	committedAt time.Time
}

func (p *pace) delay(now time.Time, rec protocol.Record, wanted *protocol.Content) Delay {
	if wanted != nil {
		if p.wanted != nil && !p.wanted.Same(*wanted) {
			if now.Sub(p.lastEdit) >= quietTime || now.Sub(p.firstEdit) >= longestBurst {
				p.firstEdit = now
			}
			p.lastEdit = now
		}
		p.wanted = wanted
	}
	if rec.Committed != nil && !rec.Verified.Is(rec.Committed) && !rec.HasFailed(rec.Committed) {
		if p.committed != rec.Committed.ID {
			p.committed, p.committedAt = rec.Committed.ID, now
		}
		if left := p.committedAt.Add(verifyTime).Sub(now); left > 0 {
			return Delay{status.Wait(status.Settling, fmt.Sprintf("the next change waits until generation %d is verified", rec.Committed.Number)), left}
		}
	}
	if left := p.lastEdit.Add(quietTime).Sub(now); left > 0 && p.lastEdit.After(p.firstEdit) {
		return Delay{status.Wait(status.Settling, "edits are still coming in, and will be applied together"), left}
	}
	return Delay{}
}
