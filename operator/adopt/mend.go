package adopt

import (
	"context"
	"fmt"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// mend has MinIO complete what was written while the last pod was away, if the
// next could not be spared otherwise. It says why that pod must wait, or "".
func (a *Adopter) mend(ctx context.Context, gen *protocol.Generation, old []string, next string) (why string) {
	if a.Witness == nil {
		return ""
	}
	// next is "" while a server or drive is away, which outdates every audit.
	a.Witness.NotePods(fmt.Sprint(old, next))
	untouched := len(old) == len(gen.Pools.Members())
	if untouched || !a.pods.Ready(next) || !gen.Pools.KeepWriteQuorum([]string{next}) {
		return ""
	}
	servers := volumes.Servers{Serving: gen.Pools.Members(), Dial: func(pod string) (volumes.Server, error) {
		address, serverName := a.pods.Server(pod, a.Tenant, a.ClusterDomain)
		return a.DialDrives(address, serverName, gen.Content)
	}}
	for _, set := range minio.FragileSets(gen.Pools, next) {
		if a.Witness.Mended(set, a.Now()) {
			continue
		}
		if _, err := a.Witness.Audit(ctx, servers, set, a.Now()); err != nil {
			return noAnswer(servers.Serving[0])
		}
		return fmt.Sprintf("pod %s is next, once MinIO has mended what erasure set %d of its pool missed", next, set.Index+1)
	}
	return ""
}
