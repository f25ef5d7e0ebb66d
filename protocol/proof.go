package protocol

import "slices"

// proof is a leaving pod's search of its drives within the open round (rule 10).
// Whichever server takes an upload, its shards reach these drives only through
// this pod's MinIO. So what a search finds after the stop is final for the round.
type proof struct {
	begun, empty bool
	// failed says that the drives were not shown to be empty.
	failed bool
}

// drops reports whether the pending generation leaves out a member that may hold objects.
func (n *Node) drops(pod string) bool {
	rec, pending := n.rec, n.rec.Pending()
	if pending == nil || pending.Pools.Has(pod) {
		return false
	}
	if rec.Committed == nil {
		return slices.Contains(rec.Former, pod)
	}
	return rec.Committed.Pools.Has(pod)
}

func (n *Node) search() {
	if p := &n.round.proof; !p.begun && n.drops(n.self) && n.stopped() {
		p.begun = true
		n.emit(Search{n.rec.open()})
	}
}

func (n *Node) onSearched(e Searched) {
	if n.rec == nil || n.rec.Round == nil || e.Round != n.rec.open() {
		return
	}
	n.round.proof.empty, n.round.proof.failed = e.Empty, !e.Empty
	if !e.Empty {
		// The checks start again, so that no other round stops the tenant for the same find.
		n.applying, n.applied = Apply{}, ""
	}
}

// unproven returns a member that would vote for the removal of its pool without a search, or "".
func (n *Node) unproven(members []string) string {
	for _, pod := range members {
		if n.drops(pod) && !n.reportOf(pod).Proves {
			return pod
		}
	}
	return ""
}
