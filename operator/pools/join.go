package pools

import (
	"context"
	"fmt"
	"slices"

	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Admit returns the list to propose: the members and, once every pod of every
// joining pool runs, those pools too.
// At a first boot the list is empty until the drives have passed inspection. Later,
// the agents check that a new pool's drives are blank and writable before they apply.
func (p *Plan) Admit(layout Layout) protocol.Pools {
	list := layout.Members
	// After the loss of a record the members come back first. Only against a
	// committed list can agents tell that a pool is new, and check its drives.
	recovering := p.record.Committed == nil && len(list) > 0
	if len(layout.Joining) > 0 {
		if wait := p.awaitPods(layout.Joining); wait != nil {
			p.Findings = append(p.Findings, wait)
		} else if !recovering {
			list = slices.Concat(list, layout.Joining)
		}
	}
	if p.record.Round != nil {
		return list
	}
	if finding := p.inspect(list); finding != nil {
		p.Findings = append(p.Findings, finding)
		return nil
	}
	return list
}

func (p *Plan) awaitPods(joining protocol.Pools) *status.Finding {
	var waiting, causes []string
	for _, pool := range joining {
		down := p.pods.DownAmong(pool.Members())
		if missing := p.stamps.missingClaims(pool.Name, p.Pools[p.index(pool.Name)].Shape); down == nil && len(missing) > 0 {
			down = []string{"there is no PVC " + status.List(missing)}
		}
		if down != nil {
			waiting, causes = append(waiting, pool.Name), append(causes, down...)
		}
	}
	if waiting == nil {
		return nil
	}
	finding := status.Wait(status.WaitingForPool, fmt.Sprintf("pool %s joins once all its pods run: %s", status.List(waiting), status.List(causes)))
	if len(p.With(Member)) > 0 {
		finding.Advice = "MinIO does not use it yet, so taking it out of spec.pools undoes the edit"
	}
	return finding
}

// Stamp brings the stamps of the listed pools up to date, also on PVCs that were replaced.
func (p *Plan) Stamp(ctx context.Context, list protocol.Pools) error {
	if p.record.Round != nil {
		return nil
	}
	position := 0
	var parity *int
	for _, listed := range list {
		pool := p.Pools[p.index(listed.Name)]
		s, found := p.stamps.byPool[pool.Name]
		if !found || (pool.Role == Joining && s.Record != p.record.UID) {
			s = Stamp{Pool: pool.Name, Record: p.record.UID}
			if pool.Role == Joining {
				s.Position = p.nextPosition()
			}
		}
		if s.Parity == nil {
			s.Parity = parity
		}
		s.Position, s.Shape, s.SetSize = max(s.Position, position), pool.Shape, listed.SetSize
		if err := p.stamps.write(ctx, s); err != nil {
			return err
		}
		position, parity = s.Position+1, s.Parity
	}
	return nil
}

func (p *Plan) nextPosition() int {
	stamps := p.stamps.inOrder()
	if len(stamps) == 0 {
		return 0
	}
	return stamps[len(stamps)-1].Position + 1
}
