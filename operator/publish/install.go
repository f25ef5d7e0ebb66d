package publish

import (
	"context"
	"slices"

	"lockstep.local/lockstep/protocol"
)

// Store puts content into the Secret as a new generation, which the record does not name yet.
func (p *Publisher) Store(ctx context.Context, content protocol.Content) (protocol.Generation, error) {
	g := protocol.Generation{Number: p.lastNumber() + 1, ID: newID(), Content: content}
	// One that was stored for nothing is used again, so that retries do not fill the Secret.
	for _, stored := range p.Generations {
		if stored.Same(content) && !slices.Contains(p.Record.Named(), stored.ID) {
			g.Number, g.ID = stored.Number, stored.ID
		}
	}
	return g, p.store(ctx, g)
}

// Install commits g without a round, and counts it as verified. It is for
// adoption, where servers without an agent keep any round from ending. The
// caller vouches that no server runs anything else.
func (p *Publisher) Install(ctx context.Context, g protocol.Generation) error {
	rec, ref := p.Record, g.Ref()
	if rec.Committed.Is(&ref) {
		return nil
	}
	// Agents accept another commit only from a later round.
	last := protocol.Result{Number: 1, Outcome: protocol.Committed, Target: g.Number}
	if rec.Last != nil {
		last.Number = rec.Last.Number + 1
	}
	return p.replace(ctx, protocol.Record{Committed: &ref, Proposed: &ref, Verified: &ref, Last: &last})
}

// ProposeFirst has the record commit nothing, so that g starts by a first round.
// If g then keeps exiting, the agents go back to ran, which may be g itself.
func (p *Publisher) ProposeFirst(ctx context.Context, g, ran protocol.Generation) error {
	rec := p.Record
	if slices.Contains(rec.Named(), g.ID) || rec.Committed.Is(new(ran.Ref())) {
		return nil
	}
	next := protocol.Record{Proposed: new(g.Ref()), Last: rec.Last, Former: rec.Former}
	if ran.ID != g.ID {
		next.Verified = new(ran.Ref())
	}
	return p.replace(ctx, next)
}

// replace writes next in place of all that the record holds.
func (p *Publisher) replace(ctx context.Context, next protocol.Record) error {
	next.UID, next.Revision, next.Stamp = p.Record.UID, p.Record.Revision+1, p.Record.Stamp
	if err := p.swap(ctx, next); err != nil {
		return err
	}
	return p.Prune(ctx)
}
