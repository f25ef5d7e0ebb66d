package rollout

import (
	"testing"

	"lockstep.local/lockstep/operator/volumes"
)

func TestARollMendsObjectsOnlyWhereTheyWouldBeUnreadable(t *testing.T) {
	// Each pod has two drives of the set.
	for _, c := range []struct {
		name            string
		setSize, parity int
		edit            func(*State)
		want            Action
	}{
		{"four servers", 8, 4, func(*State) {}, Replace},
		{"four servers with less parity, which MinIO raises", 8, 2, func(*State) {}, Replace},
		{"three servers", 6, 3, func(*State) {}, Audit},
		{"their first pod", 6, 3, func(s *State) { s.Settling = false }, Replace},
		{"before MinIO is asked", 6, 3, func(s *State) { s.Evidence = nil }, AskVolumes},
		{"once it is mended", 6, 3, func(s *State) { s.Evidence.Audits = movingTenant().Evidence.Audits }, Replace},
		{"with root locked out", 6, 3, func(s *State) { s.Evidence = &volumes.Evidence{Silent: "x", LockedOut: true} }, Replace},
	} {
		s := movingTenant()
		s.pools()[0].Servers, s.pools()[0].SetSize, s.pools()[0].Parity = c.setSize/2, c.setSize, c.parity
		s.Pods[1].Outdated, s.Settling, s.Evidence.Audits = true, true, nil
		c.edit(&s)
		if d, _ := replaceServing(s); d.Action != c.want {
			t.Errorf("%s: %s (%s), want %s", c.name, d.Action, d.Message, c.want)
		}
	}
}
