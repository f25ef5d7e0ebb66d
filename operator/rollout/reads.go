package rollout

import "lockstep.local/lockstep/operator/volumes"

// replaceServing rolls a pod that serves. In a small erasure set it first has
// MinIO mend what was written while the last pod was away: without this pod
// too few shards of that would be left, and MinIO would answer NoSuchKey.
func replaceServing(s State) (Decision, bool) {
	d, due := podStep("replacing", servingChecks, func(_ State, p Pod) bool { return p.Outdated })(s)
	if d.Action != Replace || !s.Settling || !s.pools().KeepWriteQuorum([]string{d.Pod.Name}) {
		return d, due
	}
	own := s.Disks.Where(func(v volumes.Volume) bool { return v.Member && v.Pod == d.Pod.Name })
	for _, v := range own {
		pool := s.pools()[v.Slot.Set.Pool]
		// MinIO raises an object's parity by the drives that are away, up to half the set.
		if _, away := inSetOf(v, own); 2*away <= min(pool.Parity+away, pool.SetSize/2) {
			continue
		}
		if s.Evidence == nil {
			return Decision{Action: AskVolumes}, true
		}
		// With root locked out nothing can be mended, and no data is at stake.
		if s.Evidence.Silent == "" && !s.Evidence.Audits[v.Slot.Set].Fresh {
			why := s.auditRemark("MinIO is mending what was written while the last pod was away")
			return d.held("pod "+d.Pod.Name, "ObjectsStayReadable", why).auditing(v, true), true
		}
	}
	return d, due
}
