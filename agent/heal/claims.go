package heal

import (
	"sync"

	"lockstep.local/lockstep/agent/drives"
)

// claim is what an agent tells its peers of its own work on an object, so that only one of them heals it at a time.
// MinIO takes the key's write lock to heal each version, and many that ask for it at once keep it from each
// other and from clients for seconds. Claims only save work: it is safe for two agents to heal one object.
type claim int

const (
	unclaimed claim = iota
	// wanted says that the agent will heal the object unless another does.
	wanted
	healing
)

// claims holds an agent's own. The zero value has none.
type claims struct {
	mu sync.Mutex
	on map[string]claim
}

// claimKey leaves out what only one agent's drive says about the object.
func claimKey(o drives.Object) string { return o.Bucket + "/" + o.Key }

func (c *claims) set(objects []drives.Object, to claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.on == nil {
		c.on = map[string]claim{}
	}
	for _, o := range objects {
		if to == unclaimed {
			delete(c.on, claimKey(o))
		} else {
			c.on[claimKey(o)] = to
		}
	}
}

func (c *claims) of(objects []drives.Object) []claim {
	c.mu.Lock()
	defer c.mu.Unlock()
	each := make([]claim, len(objects))
	for i, o := range objects {
		each[i] = c.on[claimKey(o)]
	}
	return each
}

// hasTurn reports whether no other agent is healing the object, or wants to and comes first. All agents
// agree on that order, so one of them always goes on. It differs by object, so they share the work.
// A claim that is new lets all others come first, since their agents may have decided without seeing it.
func (s *setJob) hasTurn(c copies, newClaim bool) bool {
	rank := func(pod string) string { return sum([]byte(pod + "/" + claimKey(c.Object))) }
	for i, d := range c.on {
		pod := s.places[i].Pod
		if pod != s.Pod && d.Claim != unclaimed && (d.Claim == healing || newClaim || rank(pod) < rank(s.Pod)) {
			return false
		}
	}
	return true
}
