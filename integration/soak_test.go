//go:build integration

package integration

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

var (
	soakRounds  = flag.Int("soak.rounds", 0, "changes that TestSoak makes, each with a fault")
	soakSeed    = flag.Uint64("soak.seed", 1, "seed of the soak's changes and faults")
	soakOnNodes = flag.Int("soak.onNodes", 0, "those of the rounds in which each server has a node of its own, which may fail too")
	soakTenants = flag.Int("soak.tenants", 3, "tenants that the soak runs side by side")
)

// roundsPerTenant keeps a tenant's data small enough for a quick drain.
const roundsPerTenant = 10

// With a pod away, the first has no drive to spare for a write, the second raises its parity, and the third has none left.
var soakShapes = []v2.Pool{fourServers(), lab.Pool("a", 4, 4), lab.Pool("a", 3, 1)}

// TestSoak makes changes under load, each with a random fault in a random phase.
// Every change must take effect, no two generations may run at once, and the
// load's history must be right. The seed fixes each tenant's plan, but not
// the timing. A fault of the operator or the API server hits all tenants.
func TestSoak(t *testing.T) {
	if *soakRounds == 0 {
		t.Skip("run it with: make soak")
	}
	tally := &soakTally{counts: map[string]int{}}
	// Not t.Parallel, which would forbid the faults that all tenants share.
	var tenants errgroup.Group
	tenants.SetLimit(*soakTenants)
	i := 0
	for left := *soakRounds - *soakOnNodes; left > 0; left, i = left-roundsPerTenant, i+1 {
		s := newSoak(i, tally)
		tenants.Go(func() error {
			s.runTenant(t, min(left, roundsPerTenant))
			return nil
		})
	}
	lab.Must(t, tenants.Wait())
	// The nodes take the CPU that other tenants would need.
	for left := min(*soakRounds, *soakOnNodes); left > 0; left, i = left-roundsPerTenant, i+1 {
		s := newSoak(i, tally)
		s.onNodes = true
		s.runTenant(t, min(left, roundsPerTenant))
	}
	t.Logf("seed %d, passed:\n%s", *soakSeed, tally)
}

// soak is the plan of one tenant.
type soak struct {
	random *rand.Rand
	tally  *soakTally
	shape  v2.Pool
	// drains says that the tenant adds and removes pools, under a load that a drain can carry.
	drains  bool
	onNodes bool
	number  int
}

func newSoak(number int, tally *soakTally) soak {
	s := soak{number: number, random: rand.New(rand.NewPCG(*soakSeed, uint64(number))), tally: tally, shape: soakShapes[number%len(soakShapes)], drains: number%4 >= 2}
	// A second pool is refused unless parity is half of its erasure set, which an odd set cannot have.
	if s.drains && s.setSize()%2 == 1 {
		s.shape.VolumesPerServer *= 2
	}
	return s
}

func (s soak) setSize() int32 {
	return s.shape.Servers * s.shape.VolumesPerServer
}

func (s soak) runTenant(t *testing.T, rounds int) {
	t.Run(fmt.Sprint("tenant", s.number), func(t *testing.T) {
		if s.onNodes {
			// At most every other round adds a pool.
			lab.AddNodes(t, int(s.shape.Servers), int(s.shape.VolumesPerServer)*(1+roundsPerTenant/2))
		}
		tn, mix := lab.NewTenant(t, s.pool("a")), load.Everything
		if s.drains {
			mix, tn.Object.Annotations = load.Drainable, map[string]string{v2.WriteOnceAnnotation: string(load.WriteOnce), v2.DrainMayLoseAnnotation: anyUpload}
			tn.Object.Spec.Env = append(tn.Object.Spec.Env, corev1.EnvVar{Name: minio.EnvStandardClass, Value: fmt.Sprint("EC:", s.setSize()/2)})
		}
		// Without the handover, MinIO waits for a dead peer until its clients give up, which destroys their keys.
		if s.number%2 == 1 && !s.onNodes {
			tn.RefuseHandover()
		}
		withLoad(tn, mix, func(tn *lab.Tenant) { s.run(t, tn, rounds) })
	})
}

func (s soak) pool(name string) v2.Pool {
	pool := lab.Pool(name, s.shape.Servers, s.shape.VolumesPerServer)
	if s.onNodes {
		return lab.OnNodes(pool)
	}
	return pool
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (s soak) run(t *testing.T, tn *lab.Tenant, rounds int) {
	old := takeBackup(tn)
	for round := range rounds {
		committed := tn.Record().Committed
		kind, makeChange := s.pickChange(tn, round)
		// The anchor is the last member, and no fault is aimed at it.
		members := slices.Sorted(slices.Values(committed.Pools.Members()))
		anchor := members[len(members)-1]
		tr := trial{
			fault: s.pickFault(kind, &old),
			// The first member leads, so it gets more than its share.
			pod:   pick(s.random, members[0], pick(s.random, members[:len(members)-1]...)),
			phase: s.pickPhase(kind),
			lasts: pick(s.random, 0, time.Second, 2*time.Second, 3*time.Second, protocol.RoundTimeout+3*time.Second),
		}
		// With two pools, each node has a pod of both.
		if s.onNodes && tn.NodeOf(tr.pod).Name == tn.NodeOf(anchor).Name {
			tr.pod = members[len(members)-2]
		}
		if !t.Run(fmt.Sprintf("%d %s, %v for %v", round, kind, tr, tr.lasts), func(t *testing.T) {
			tn := tn.In(t)
			tr.run(tn, anchor, makeChange(tn))
			lab.Must(t, lab.Equal("times that two generations ran at once", len(tn.Overlaps()), 0))
			s.tally.add("all changes", "change: "+kind, "fault: "+tr.fault.name, "phase: "+tr.phase.name)
		}) {
			t.FailNow()
		}
	}
}

const (
	configKind     = "configure"
	fatalKind      = "set a fatal value"
	addPoolKind    = "add a pool"
	removePoolKind = "remove a pool"
)

func (s soak) pickChange(tn *lab.Tenant, round int) (kind string, makeChange func(*lab.Tenant) change) {
	tenant := tn.Get()
	pools := slices.DeleteFunc(tenant.Spec.Pools, func(p v2.Pool) bool { return p.Decommission })
	switch roll := s.random.IntN(100); {
	case lab.HasCondition(tenant, v2.ConditionStalled) == nil:
		// The fatal value must go before anything else can change.
	case len(pools) > 1 && roll < 50:
		name := pick(s.random, pools...).Name
		return removePoolKind, func(tn *lab.Tenant) change {
			return poolChange(tn, name, false, func(t *v2.Tenant) {
				t.Spec.Pools[slices.IndexFunc(t.Spec.Pools, func(p v2.Pool) bool { return p.Name == name })].Decommission = true
			})
		}
	case len(pools) == 1 && roll < 20 && s.drains:
		pool := s.pool(fmt.Sprint("p", round))
		return addPoolKind, func(tn *lab.Tenant) change {
			return poolChange(tn, pool.Name, true, func(t *v2.Tenant) { t.Spec.Pools = append(t.Spec.Pools, pool) })
		}
	case roll >= 90:
		return fatalKind, fatalChange
	}
	return configKind, configChange
}

func poolChange(tn *lab.Tenant, pool string, listed bool, edit func(*v2.Tenant)) change {
	return change{
		edit: func() { tn.Edit(edit) }, drains: !listed,
		inEffect: func() error {
			return errors.Join(isReady(tn), everyServer(tn, func(s lab.Server) error {
				return lab.Equal(s.Pod+" lists pool "+pool, strings.Contains(s.Env["MINIO_ARGS"], tn.Name+"-"+pool+"-"), listed)
			}))
		},
	}
}

func (s soak) pickFault(kind string, old *backup) fault {
	switch roll := s.random.IntN(100); {
	case roll < 3:
		return killAPIServer
	case roll < 6:
		return killOperator
	case roll >= 50 && s.onNodes:
		return pick(s.random, cutPower, unplug)
	// With the record goes the memory of what to go back to.
	case roll < 20 && kind != fatalKind:
		return pick(s.random, deleteRecord, deleteSecret, restoring("restore record", &old.record), restoring("restore Secret", &old.secret))
	}
	return pick(s.random, killAgent, killAgent, killPod, killPod, deletePod, killLauncher, freezeAgent, freezeMinIO, cutGossip, cutAPI, partition, deafen)
}

func (s soak) pickPhase(kind string) phase {
	// MinIO waits 3 minutes before it resumes a drain that a restart interrupted.
	if delay := time.Duration(s.random.Int64N(int64(4 * time.Second))); s.random.IntN(4) == 0 && kind != removePoolKind {
		return phase{"unheld", func(_ *lab.Tenant, _ string, c change) func() {
			c.edit()
			time.Sleep(delay)
			return func() {}
		}}
	}
	return pick(s.random, phases...)
}

type soakTally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (s *soakTally) add(keys ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		s.counts[key]++
	}
}

func (s *soakTally) String() (text string) {
	for _, key := range slices.Sorted(maps.Keys(s.counts)) {
		text += fmt.Sprintf("%5d  %s\n", s.counts[key], key)
	}
	return text
}
