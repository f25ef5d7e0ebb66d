package pools

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// Newcomers returns the PVCs that have taken the place of a stamped one, in a
// pool that may hold data. Admit is about to stamp them.
func (l *Stamps) Newcomers(rec protocol.Record) []*metav1.PartialObjectMetadata {
	var claims []*metav1.PartialObjectMetadata
	for _, s := range l.inOrder() {
		committed := namesPool(protocol.Record{Committed: rec.Committed}, s.Pool)
		// A record that is lost may have committed it.
		if !committed && (rec.Committed != nil || s.Record == rec.UID || s.Stage == Drained) {
			continue
		}
		for _, name := range l.claimNames(s.Pool, s.Shape) {
			if claim := l.claims[name]; claim != nil && claim.Annotations[volumes.StampAnnotation] == "" {
				claims = append(claims, claim)
			}
		}
	}
	return claims
}
