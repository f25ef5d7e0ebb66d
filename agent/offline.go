package agent

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
)

const offlineTimeout = 3 * time.Second

// takeDrivesOffline has every peer reach for this pod's drives while its address still
// refuses connections. MinIO takes a drive offline only when a call to it fails.
// A peer that first tried after the pod had gone would get no answer at all, and
// hold clients' reads for 10 s. A sidecar ends last, so MinIO has stopped by now.
func (a *agent) takeDrivesOffline(ctx context.Context) {
	if a.record == nil || a.record.Committed == nil || !a.record.Committed.Pools.Has(a.Pod) {
		return
	}
	gen, found := a.disk.Generation(a.record.Committed.ID)
	if !found {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), offlineTimeout)
	defer cancel()
	peers := slices.DeleteFunc(gen.Pools.Members(), func(pod string) bool { return pod == a.Pod })
	minio.AskEach(ctx, peers, func(pod string) (*minio.Client, error) {
		return minio.NewClient(net.JoinHostPort(a.host(pod), strconv.Itoa(names.MinIOPort)), a.host(pod), gen.Content)
	})
}
