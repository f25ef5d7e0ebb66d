package rollout

import "lockstep.local/lockstep/internal/minio"

// replaceServing rolls a pod that serves. In a fragile erasure set it first has
// MinIO mend what was written while the last pod was away.
func replaceServing(s State) (Decision, bool) {
	d, due := podStep("replacing", servingChecks, func(_ State, p Pod) bool { return p.Outdated })(s)
	if d.Action != Replace || !s.Settling || !s.pools().KeepWriteQuorum([]string{d.Pod.Name}) {
		return d, due
	}
	for _, set := range minio.FragileSets(s.pools(), d.Pod.Name) {
		if s.Evidence == nil {
			return Decision{Action: AskVolumes}, true
		}
		// With root locked out nothing can be mended, and no data is at stake.
		if s.Evidence.Silent == "" && !s.Evidence.Audits[set].Fresh {
			why := s.auditRemark("MinIO is mending what was written while the last pod was away")
			return d.held("pod "+d.Pod.Name, "ObjectsStayReadable", why).auditing(set, true), true
		}
	}
	return d, due
}
