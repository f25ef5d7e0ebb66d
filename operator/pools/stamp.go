// Package pools decides which pools MinIO's list holds, and takes each from
// birth to removal. MinIO itself drops an undrained pool without a word, so
// this package is all that guards its objects.
//
// The record says what the list is. Stamps on the pools' PVCs say the same, for
// when the record is lost: a pool is stamped before it is first proposed, and
// stamped as emptied before the list is proposed without it.
package pools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

const stampVersion = 1

// Stamp is what a pool's PVCs remember. Each holds it as JSON, in volumes.StampAnnotation.
type Stamp struct {
	Version int `json:"version"`
	// Revision rises with each change. The PVCs are written one by one, and the highest counts.
	Revision int    `json:"revision"`
	Tenant   string `json:"tenant"`
	Pool     string `json:"pool"`
	// Position orders the pools in MinIO's list. There may be gaps.
	Position int `json:"position"`
	// Record is the UID of the record in which the pool was first proposed. If
	// that record has not committed the pool, it has never held data.
	Record string `json:"record"`
	Shape
	SetSize int `json:"setSize"`
	// Parity, if set, is the tenant's parity once this pool is the first.
	Parity *int  `json:"parity,omitempty"`
	Stage  Stage `json:"stage,omitempty"`
	// ByHand says that the drain was begun with mc, so that it goes on without decommission: true.
	ByHand bool `json:"byHand,omitempty"`
	// Remains is what the pool's pods found after a complete drain, which must therefore run again.
	Remains string `json:"remains,omitempty"`
}

// Stage is how far the operator has taken a pool's removal.
type Stage string

// The stages of a removal. A pool goes back and forth between the first three.
const (
	// Draining is stamped before MinIO's drain starts, and stays for as long as that may run.
	Draining Stage = "draining"
	// Checking says that the drain has stopped, and starts again once the checks pass.
	Checking Stage = "checking"
	// Emptied says that MinIO calls the drain complete. The pool leaves if its pods confirm that.
	Emptied Stage = "emptied"
	// Drained says that a list without the pool is committed. The first release wrote it in place of Emptied.
	Drained Stage = "drained"

	// confirming is how the first release marked a second drain. It is read as Draining.
	confirming Stage = "confirming"
)

func (s Stage) empty() bool { return s == Emptied || s == Drained }

// Shape decides where MinIO finds a pool's data, so it never changes.
type Shape struct {
	Servers int `json:"servers"`
	Drives  int `json:"drives"`
	// Claim is the name of the claim template.
	Claim     string `json:"claim"`
	MountPath string `json:"mountPath"`
	SubPath   string `json:"subPath"`
}

// Stamps reads and writes the stamps of one tenant.
type Stamps struct {
	client client.Client
	tenant *v2.Tenant
	claims snapshot.Claims
	// stamped lists, by pool, the claims that carry its stamp.
	stamped map[string][]string
	byPool  map[string]Stamp
}

// ReadStamps reads the stamps through an uncached reader.
func ReadStamps(ctx context.Context, reader client.Reader, writer client.Client, t *v2.Tenant) (*Stamps, error) {
	claims, err := snapshot.ReadClaims(ctx, reader, t.Namespace)
	if err != nil {
		return nil, err
	}
	l := &Stamps{client: writer, tenant: t, claims: claims, stamped: map[string][]string{}, byPool: map[string]Stamp{}}
	ours := regexp.MustCompile(`\d-` + regexp.QuoteMeta(t.Name) + `-.+-\d+$`)
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		claim := claims[name]
		text := claim.Annotations[volumes.StampAnnotation]
		if text == "" || !ours.MatchString(claim.Name) {
			continue
		}
		var s Stamp
		if err := json.Unmarshal([]byte(text), &s); err != nil || !s.readable() {
			return nil, status.Stall(status.UnusableState, fmt.Sprintf(
				"the annotation %s of PVC %s is damaged or from a later release; upgrade the operator, or remove it from that PVC", volumes.StampAnnotation, claim.Name))
		}
		// A clone or another tenant's claim can carry a stamp too.
		if s.Tenant != t.Name || !slices.Contains(l.claimNames(s.Pool, s.Shape), claim.Name) {
			continue
		}
		if s.Stage == confirming {
			s.Stage = Draining
		}
		l.stamped[s.Pool] = append(l.stamped[s.Pool], claim.Name)
		if best, found := l.byPool[s.Pool]; !found || s.Revision > best.Revision {
			l.byPool[s.Pool] = s
		}
	}
	return l, nil
}

func (s Stamp) readable() bool {
	return s.Version == stampVersion && s.Servers >= 1 && s.Servers <= protocol.MaxMembers && s.Drives >= 1 && s.Drives <= protocol.MaxDrives
}

func (l *Stamps) claimNames(pool string, shape Shape) []string {
	spec := v2.Pool{Name: pool}
	spec.VolumeClaimTemplate.Name = shape.Claim
	var claims []string
	for server := range shape.Servers {
		for drive := range shape.Drives {
			claims = append(claims, l.tenant.PVCName(spec, server, drive))
		}
	}
	return claims
}

// missingClaims lists the pool's PVCs that do not exist.
func (l *Stamps) missingClaims(pool string, shape Shape) []string {
	return slices.DeleteFunc(l.claimNames(pool, shape), func(name string) bool { return l.claims[name] != nil })
}

// inOrder returns the stamps by position.
func (l *Stamps) inOrder() []Stamp {
	return slices.SortedFunc(maps.Values(l.byPool), func(a, b Stamp) int {
		return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.Pool, b.Pool))
	})
}

// write puts the stamp on each existing PVC of its pool that lacks it.
func (l *Stamps) write(ctx context.Context, s Stamp) error {
	old := l.byPool[s.Pool]
	s.Version, s.Tenant, s.Revision = stampVersion, l.tenant.Name, old.Revision
	if !reflect.DeepEqual(s, old) {
		s.Revision++
	}
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	var stamped []string
	for _, name := range l.claimNames(s.Pool, s.Shape) {
		if l.claims[name] == nil {
			continue
		}
		if err := children.Annotate(ctx, l.client, l.claims[name], volumes.StampAnnotation, string(text)); err != nil {
			return err
		}
		stamped = append(stamped, name)
	}
	if stamped != nil {
		l.byPool[s.Pool], l.stamped[s.Pool] = s, stamped
	}
	return nil
}

// erase takes the stamp off a pool that never held data.
func (l *Stamps) erase(ctx context.Context, pool string) error {
	for _, name := range l.stamped[pool] {
		if err := children.Annotate(ctx, l.client, l.claims[name], volumes.StampAnnotation, ""); err != nil {
			return err
		}
	}
	delete(l.byPool, pool)
	delete(l.stamped, pool)
	return nil
}
