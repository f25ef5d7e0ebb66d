package pools

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// Claims returns the stamped PVCs of the pools that may hold data, in the order of the pools.
func (l *Stamps) Claims() (claims []*corev1.PersistentVolumeClaim) {
	for _, s := range l.inOrder() {
		for _, name := range l.stamped[s.Pool] {
			if s.Stage != Drained {
				claims = append(claims, l.claims[name])
			}
		}
	}
	return claims
}

// MarkNewcomers puts volumes.HealingAnnotation on the PVCs that have taken the place of a stamped one, in a
// pool that may hold data. It must come before they are stamped, after which nothing else tells them apart.
func (l *Stamps) MarkNewcomers(ctx context.Context, rec protocol.Record) error {
	for _, s := range l.inOrder() {
		committed := rec.Committed != nil && rec.Committed.Pools.Index(s.Pool) >= 0
		// A record that is lost may have committed it.
		if !committed && (rec.Committed != nil || s.Record == rec.UID || s.Stage == Drained) {
			continue
		}
		for _, name := range l.claimNames(s.Pool, s.Shape) {
			if claim := l.claims[name]; claim != nil && claim.Annotations[volumes.StampAnnotation] == "" {
				if err := children.Annotate(ctx, l.client, claim, volumes.HealingAnnotation, "true"); client.IgnoreNotFound(err) != nil {
					return err
				}
			}
		}
	}
	return nil
}
