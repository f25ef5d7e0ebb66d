package adopt

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/heal"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/protocol"
)

// heal follows what the servers miss as their pods are replaced.
func (a *Adopter) heal(ctx context.Context, gen *protocol.Generation) (*heal.Healer, error) {
	healer := &heal.Healer{
		Client: a.Client, Reader: a.Reader, Report: a.Report, Tenant: a.Tenant, Record: a.Publisher.Record, Memory: a.Healing, Now: a.Now(),
		Servers: servers.Access{Dial: a.Dial, ClusterDomain: a.ClusterDomain}.To(a.Tenant, *gen, a.pods),
		// The first pod's successor calls for an audit in any case.
		Unaudited: !slices.ContainsFunc(gen.Pools.Members(), func(pod string) bool { return !a.isOld(pod) }),
	}
	return healer, healer.Step(ctx)
}

func (a *Adopter) facts() safety.Facts {
	return safety.Facts{Record: a.Publisher.Record, Paused: a.Tenant.Paused()}
}

// factsWithKES looks at the key server as minio/operator left it, since Lockstep takes that over only afterwards.
func (a *Adopter) factsWithKES(ctx context.Context) (safety.Facts, error) {
	f := a.facts()
	if a.Tenant.Spec.KES == nil {
		return f, nil
	}
	var set appsv1.StatefulSet
	if err := a.Reader.Get(ctx, keyOf(a.Tenant, a.Tenant.KESName()), &set); client.IgnoreNotFound(err) != nil {
		return f, fmt.Errorf("read StatefulSet %s: %w", a.Tenant.KESName(), err)
	}
	if set.Status.ReadyReplicas == 0 {
		f.KeysMissing = "StatefulSet " + a.Tenant.KESName() + " has no ready pod, and MinIO cannot start without KES"
	}
	return f, nil
}

// stuckAlone names the one server that has not joined, if the others do without it.
func stuckAlone(list protocol.Pools, views []minio.PodView) string {
	i := slices.IndexFunc(views, func(s minio.PodView) bool { return minio.IsStarting(s.Err) })
	if i < 0 {
		return ""
	}
	stuck := views[i].Pod
	pool := list[slices.IndexFunc(list, func(p protocol.Pool) bool { return p.Has(stuck) })]
	if slices.ContainsFunc(views, func(s minio.PodView) bool {
		return s.Pod != stuck && (s.Err != nil || !s.Writable || s.Seen < s.Total-pool.Drives)
	}) {
		return ""
	}
	return stuck
}
