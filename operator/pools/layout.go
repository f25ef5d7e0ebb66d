package pools

import (
	"errors"
	"fmt"
	"slices"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Layout is the pool list that the tenant should have.
type Layout struct {
	// Members and Joining carry their set size and parity.
	Members, Joining protocol.Pools
	// PinnedParity is set once the pool that gave the default parity has gone.
	PinnedParity *int
}

// Layout works out the erasure code as MinIO would. It returns a finding if
// MinIO would refuse the members. Joining pools that it would refuse are left
// out, all of them, and the cause goes to p.Findings.
func (p *Plan) Layout(erasure minio.Erasure) (Layout, *status.Finding) {
	var layout Layout
	members := p.List(Member)
	if len(members) > 0 {
		layout.PinnedParity = p.stamps.byPool[members[0].Name].Parity
		erasure = erasure.WithDefault(layout.PinnedParity)
	}
	var err error
	if layout.Members, err = fit(erasure, members); err != nil {
		return Layout{}, status.Stall(status.InvalidPool, err.Error())
	}
	all, err := fit(erasure, slices.Concat(members, p.List(Joining)))
	switch {
	case err != nil:
		p.refuse("%v", err)
	case len(all) == 0:
		p.refuse("every pool has decommission: true; a tenant needs one that stays")
	case !p.orphaned():
		layout.Joining = all[len(members):]
	}
	return layout, nil
}

func fit(erasure minio.Erasure, list protocol.Pools) (protocol.Pools, error) {
	list = slices.Clone(list)
	for i := range list {
		if err := fitPool(erasure, list, &list[i]); err != nil {
			return nil, fmt.Errorf("pool %s: %w", list[i].Name, err)
		}
	}
	if servers := len(list.Members()); servers > protocol.MaxMembers {
		return nil, fmt.Errorf("the pools have %d servers; the limit is %d", servers, protocol.MaxMembers)
	}
	return list, nil
}

func fitPool(erasure minio.Erasure, list protocol.Pools, pool *protocol.Pool) error {
	size, err := erasure.SetSize(pool.Servers, pool.Drives)
	switch {
	case err != nil:
		return err
	case size == 1 && len(list) > 1:
		return errors.New("MinIO cannot combine a pool of a single drive with another; copy the data to a new tenant, or give each pool at least 2 drives")
	case pool.SetSize != 0 && pool.SetSize != size:
		return fmt.Errorf("its drives are formatted in erasure sets of %d, so %s cannot make that %d", pool.SetSize, minio.EnvSetDriveCount, size)
	}
	pool.SetSize = size
	pool.Parity = erasure.Parity(list[0].SetSize)
	return erasure.CheckParity(pool.Parity, size)
}
