package publish

import (
	"context"
	"maps"
	"slices"

	"lockstep.local/lockstep/protocol"
)

// Prune removes the generations that the record no longer names. Agents may have
// moved on from p.Record, but only to generations that it names already.
func (p *Publisher) Prune(ctx context.Context) error {
	if p.Record.Proposed == nil {
		return nil
	}
	keep := p.Record.Named()
	if running := p.Running(); running != nil && p.Record.Committed == nil {
		keep = append(keep, running.ID)
	}
	data := maps.Clone(p.secret.Data)
	for id, g := range p.Generations {
		if slices.Contains(keep, id) {
			continue
		}
		if p.mayBeNamedLate(g) {
			if p.Record.Round != nil {
				continue // A write now would make the agents' commit conflict.
			}
			if err := p.swap(ctx, p.Record.Next()); err != nil {
				return err
			}
		}
		delete(data, secretKey(id))
	}
	if err := p.writeSecret(ctx, data); err != nil {
		return err
	}
	return p.decode(data)
}

// mayBeNamedLate reports whether an earlier pass can have a proposal of g under
// way: g is one that existing picks, and the record is as that pass may have read it.
func (p *Publisher) mayBeNamedLate(g protocol.Generation) bool {
	return !p.swapped && (g.Number > p.lastInRecord() || p.Record.Committed == nil)
}

// fenceLatePrune writes the Secret if next names a generation anew, and an
// earlier pass can have its removal under way. Such a pass wrote the record
// last, so a Secret that was written since then is safe from it.
func (p *Publisher) fenceLatePrune(ctx context.Context, next protocol.Record) error {
	isNew := func(id protocol.ID) bool { return !slices.Contains(p.Record.Named(), id) }
	if !slices.ContainsFunc(next.Named(), isNew) || p.secret.Annotations[recordVersionAnnotation] == p.Record.Stamp {
		return nil
	}
	return p.putSecret(ctx, p.secret.Data)
}
