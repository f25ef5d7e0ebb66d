package sim

import (
	"cmp"
	"slices"

	"lockstep.local/lockstep/protocol"
)

// upload lands on the drives of a drained pool, which takes the pod's own MinIO.
func (p *pod) upload() {
	if p.online() && !hasPool(p.w.spec.pools, p.pool) {
		p.w.log(p.name, "an upload lands on its drives")
		p.holdsObject = true
	}
}

// uploadLate has an upload land at any time, or within moments of the pod's learning of a round.
func (w *world) uploadLate(p *pod) {
	if w.oneIn(4) {
		w.after(w.between(0, 2*sec), p.upload)
		return
	}
	until := w.now + 15*sec
	var watch func()
	watch = func() {
		switch {
		case p.saved != nil && p.saved.Round != nil:
			w.after(w.between(0, protocol.FreezeLag), p.upload)
		case w.now < until:
			w.after(20*ms, watch)
		}
	}
	watch()
}

// search reads the drives at once and answers later, which is the worst for what lands meanwhile.
func (a *agent) search(e protocol.Search) {
	w := a.w
	empty := !a.findsObject()
	takes := w.between(5*ms, 50*ms)
	if !w.oracle.faultless && w.during(a.slowLauncher) {
		takes = w.between(0, 10*sec)
	}
	a.deliverAfter(takes, protocol.Searched{Round: e.Round, Empty: empty})
}

// findsObject has the operator take the pool back, as it does to drain it again.
func (a *agent) findsObject() bool {
	w := a.w
	if !a.holdsObject {
		return false
	}
	w.log(a.name, "finds an object on its drives")
	if a.minio() == nil && a.saved.Round != nil {
		w.reached[ObjectFoundInRound]++
	} else {
		w.reached[ObjectFoundAhead]++
	}
	i := slices.IndexFunc(w.operator.statefulSets, func(pool protocol.Pool) bool { return pool.Name == a.pool })
	if i >= 0 && !hasPool(w.spec.pools, a.pool) {
		w.logf("operator", "takes pool %s back", a.pool)
		w.spec.pools = append(slices.Clone(w.spec.pools), w.operator.statefulSets[i])
		slices.SortFunc(w.spec.pools, func(p, q protocol.Pool) int { return cmp.Compare(p.Name, q.Name) })
		w.operator.joined = append(slices.Clone(w.operator.joined), w.operator.statefulSets[i])
		w.operator.poke()
	}
	return true
}

// checkNothingDropped is about a commit. A new record knows only of the pods
// that vote in it; for the rest the operator goes by the stamps on the PVCs.
func (o *oracle) checkNothingDropped(prev, next protocol.Record) {
	for _, p := range o.w.pods {
		voted := slices.Contains(prev.Former, p.name) && !slices.Contains(next.Last.LeftOut, p.name)
		wasListed := prev.Committed != nil && hasPool(prev.Committed.Pools, p.pool)
		if p.holdsObject && (voted || wasListed) && !hasPool(next.Committed.Pools, p.pool) {
			o.w.fail(DataStays, "pool %s leaves while %s holds an object", p.pool, p.name)
		}
	}
}
