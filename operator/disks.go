package operator

import (
	"context"

	"lockstep.local/lockstep/operator/volumes"
)

// markNewVolumes is vital, because a later step stamps the new PVCs, and a
// stamped one without the mark would count as healed.
func (p *pass) markNewVolumes(ctx context.Context) error {
	store := volumes.Store{Client: p.client, Reader: p.reader, Namespace: p.tenant.Namespace}
	return store.MarkNew(ctx, p.ledger.Newcomers(p.publisher.Record))
}
