// Package snapshot is what the cluster holds for a tenant, as one value that steps read and never change.
package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// Digest is a short name for what was observed, which changes when that does.
func Digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// Snapshot is a tenant at the start of a pass. Package publish fills in the
// record and the Secret, and has a newer Snapshot after each write to them.
type Snapshot struct {
	Tenant *v2.Tenant
	Now    time.Time
	// Sets holds the StatefulSets of the pools by name.
	Sets map[string]*appsv1.StatefulSet
	Pods Pods

	Record      protocol.Record
	Generations map[protocol.ID]protocol.Generation
	// Key lasts as long as the generation Secret, and users need never see it.
	Key []byte
}

// Read takes a Snapshot of the tenant's StatefulSets and pods.
func Read(ctx context.Context, reader client.Reader, t *v2.Tenant, now time.Time) (Snapshot, error) {
	sets, pods, err := ReadPools(ctx, reader, t)
	return Snapshot{Tenant: t, Now: now, Sets: sets, Pods: pods}, err
}

// Generation returns the generation that ref names, or nil if the Secret lacks it.
func (s Snapshot) Generation(ref *protocol.Ref) *protocol.Generation {
	if ref == nil {
		return nil
	}
	if g, found := s.Generations[ref.ID]; found {
		return &g
	}
	return nil
}

// Committed is nil before the first commit, and if the Secret has lost that generation.
func (s Snapshot) Committed() *protocol.Generation { return s.Generation(s.Record.Committed) }

// Running returns the newest generation of the Secret that a pod runs, or nil.
// It is what is left of a lost record.
func (s Snapshot) Running() *protocol.Generation {
	var newest *protocol.Generation
	for _, g := range s.Generations {
		for name := range s.Pods {
			if s.Pods.Running(name) == g.Number && (newest == nil || g.Number > newest.Number) {
				newest = &g
			}
		}
	}
	return newest
}

// InUse is the generation that the servers run, or nil before the first.
func (s Snapshot) InUse() *protocol.Generation { return cmp.Or(s.Committed(), s.Running()) }

// WithStoredParity lowers the pools' parity to the one from mc admin config, if MinIO has reported one and the content
// does not override it. It never raises the parity, so that a report which is out of date permits nothing.
func (s Snapshot) WithStoredParity(pools protocol.Pools, c protocol.Content) protocol.Pools {
	running, reported := s.InUse(), s.Tenant.Status.Parity
	if running == nil || reported == nil || running.Getenv(minio.EnvStandardClass) != "" || c.Getenv(minio.EnvStandardClass) != "" {
		return pools
	}
	pools = slices.Clone(pools)
	for i := range pools {
		pools[i].Parity = min(pools[i].Parity, int(*reported))
	}
	return pools
}

// PoolsInUse lists the pools that the servers run, with the parity in effect.
func (s Snapshot) PoolsInUse() protocol.Pools {
	running := s.InUse()
	if running == nil {
		return nil
	}
	return s.WithStoredParity(running.Pools, running.Content)
}

// ServesTLS follows what runs, so that the Services' ports switch with the servers.
func (s Snapshot) ServesTLS() bool {
	if g := s.InUse(); g != nil {
		return g.TLS
	}
	return s.Tenant.TLS()
}
