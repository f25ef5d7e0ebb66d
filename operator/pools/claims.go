package pools

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Claims returns the stamped PVCs of the pools that may hold data, in the order of the pools.
func (l *Stamps) Claims() []*metav1.PartialObjectMetadata {
	var claims []*metav1.PartialObjectMetadata
	for _, s := range l.inOrder() {
		if s.Stage == Drained {
			continue
		}
		for _, name := range l.stamped[s.Pool] {
			claims = append(claims, l.claims[name])
		}
	}
	return claims
}
