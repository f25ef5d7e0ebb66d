package desired

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"lockstep.local/lockstep/operator/images"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

// CheckRecord says why no correct agent can have written the record, or returns
// nil. Agents may write all of it, and its pods go into their Role and its images
// into their pods. So each must be borne out by an object that no agent can write.
// The error quotes nothing of the record but numbers.
func CheckRecord(s snapshot.Snapshot) error {
	rec, known := s.Record, knownPools(s)
	refs := []*protocol.Ref{rec.Committed, rec.Proposed, rec.Verified}
	if rec.Round != nil {
		refs = append(refs, &rec.Round.Target)
	}
	isForeign := func(p protocol.Pool) bool {
		return p.StatefulSet != s.Tenant.StatefulSetName(p.Name) || !known.Has(p.Pod(p.Servers-1))
	}
	for _, ref := range refs {
		switch g := s.Generation(ref); {
		case ref == nil:
		case g != nil:
			if g.Number != ref.Number || g.Image != ref.Image || !slices.Equal(g.Pools, ref.Pools) {
				return fmt.Errorf("it describes generation %d otherwise than the Secret does", g.Number)
			}
		// The Secret may have lost a generation, but the rest of the tenant still tells of its pools and image.
		case slices.ContainsFunc(ref.Pools, isForeign):
			return fmt.Errorf("its generation %d has a pool that the tenant has not", ref.Number)
		case !isKnownImage(s, ref.Image):
			return fmt.Errorf("its generation %d has an image that the tenant has not", ref.Number)
		}
	}
	if slices.ContainsFunc(rec.Former, func(pod string) bool { return s.Pods[pod] == nil && !known.Has(pod) }) {
		return errors.New("it names a pod that the tenant has not")
	}
	return nil
}

// knownPools has only the names and sizes of StatefulSets, and may have one several times.
func knownPools(s snapshot.Snapshot) (known protocol.Pools) {
	for _, pool := range s.Tenant.NamedPools() {
		known = append(known, protocol.Pool{StatefulSet: s.Tenant.StatefulSetName(pool.Name), Servers: int(pool.Servers)})
	}
	for name, set := range s.Sets {
		known = append(known, protocol.Pool{StatefulSet: name, Servers: int(ptr.Deref(set.Spec.Replicas, 1))})
	}
	for _, g := range s.Generations {
		known = append(known, g.Pools...)
	}
	return known
}

func isKnownImage(s snapshot.Snapshot, image string) bool {
	known := image == s.Tenant.Spec.Image
	for _, g := range s.Generations {
		known = known || g.Image == image
	}
	for _, set := range s.Sets {
		known = known || images.Supplies(set.Spec.Template.Spec, image)
	}
	for _, pod := range s.Pods {
		known = known || images.Supplies(pod.Spec, image)
	}
	return known && image != ""
}
