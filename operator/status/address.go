package status

import (
	"net"
	"strconv"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Server returns where the MinIO of a pod that exists listens, and the name that
// its certificate shows. DNS would lag behind a pod that has just been replaced.
func (p Pods) Server(name string, t *v2.Tenant, clusterDomain string) (address, serverName string) {
	return net.JoinHostPort(p[name].Status.PodIP, strconv.Itoa(names.MinIOPort)), names.PodHost(name, t.Name, t.Namespace, clusterDomain)
}
