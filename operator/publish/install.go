package publish

import (
	"context"
	"slices"

	"lockstep.local/lockstep/protocol"
)

// Store puts content into the Secret, unless the newest generation holds it and
// is not committed, and returns that generation.
func (p *Publisher) Store(ctx context.Context, content protocol.Content) (protocol.Generation, error) {
	g := protocol.Generation{Number: p.lastNumber() + 1, ID: newID(), Content: content}
	for _, stored := range p.generations {
		if stored.Number == g.Number-1 && stored.Same(content) && !p.Record.Committed.Is(new(stored.Ref())) {
			g.Number, g.ID = stored.Number, stored.ID
		}
	}
	return g, p.store(ctx, g)
}

// Install makes the record name g and nothing else. It is for adoption, where
// servers without an agent keep any round from ending.
//
// With commit, g counts as committed and verified at once. The caller vouches
// that no server runs anything else. Without, g awaits a first round.
func (p *Publisher) Install(ctx context.Context, g protocol.Generation, commit bool) error {
	rec, ref := p.Record, g.Ref()
	if slices.Equal(rec.Named(), []protocol.ID{g.ID}) && (!commit || rec.Committed != nil) {
		return nil
	}
	// Agents accept another commit only from a later round.
	last := protocol.Result{Number: 1, Outcome: protocol.Committed, Target: g.Number}
	if rec.Last != nil {
		last.Number = rec.Last.Number + 1
	}
	next := protocol.Record{UID: rec.UID, Revision: rec.Revision + 1, Stamp: rec.Stamp, Proposed: &ref, Last: &last}
	if commit {
		next.Committed, next.Verified = &ref, &ref
	} else {
		next.Last, next.Former = rec.Last, rec.Former
	}
	if err := p.swap(ctx, next); err != nil {
		return err
	}
	return p.Prune(ctx)
}
