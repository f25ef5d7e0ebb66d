package protocol

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Pool is the shape of one entry of MinIO's pool list.
type Pool struct {
	Name string `json:"name"`
	// StatefulSet is the prefix of the pool's pod names.
	StatefulSet string `json:"statefulSet"`
	Servers     int    `json:"servers"`
	// Drives is the number of drives of each server.
	Drives  int `json:"drives"`
	SetSize int `json:"setSize"`
	Parity  int `json:"parity"`
}

// Pod returns the name of the pool's pod with the given ordinal.
func (p Pool) Pod(ordinal int) string { return p.StatefulSet + "-" + strconv.Itoa(ordinal) }

// Members returns the pool's pods, in order.
func (p Pool) Members() []string { return Pools{p}.Members() }

// Has reports whether pod is one of Members.
func (p Pool) Has(pod string) bool { return Pools{p}.Has(pod) }

// WriteQuorum is how many drives of one erasure set a write needs.
func (p Pool) WriteQuorum() int {
	data := p.SetSize - p.Parity
	if data == p.Parity {
		return data + 1
	}
	return data
}

// Pools is MinIO's pool list, in order.
type Pools []Pool

// Members returns every pod of the list, in order.
func (ps Pools) Members() []string {
	var pods []string
	for _, p := range ps {
		for i := range p.Servers {
			pods = append(pods, p.Pod(i))
		}
	}
	return pods
}

// Has reports whether pod is one of Members.
func (ps Pools) Has(pod string) bool {
	cut := strings.LastIndexByte(pod, '-')
	ordinal, err := strconv.Atoi(pod[cut+1:])
	return cut >= 0 && err == nil &&
		slices.ContainsFunc(ps, func(p Pool) bool { return p.StatefulSet == pod[:cut] && ordinal < p.Servers })
}

// Index returns the place of the pool with that name, or -1.
func (ps Pools) Index(name string) int {
	return slices.IndexFunc(ps, func(p Pool) bool { return p.Name == name })
}

// SameList reports whether both hold the same pools in the same order,
// whatever their parity.
func (ps Pools) SameList(other Pools) bool {
	return slices.EqualFunc(ps, other, func(a, b Pool) bool {
		return a.StatefulSet == b.StatefulSet && a.Servers == b.Servers && a.Drives == b.Drives
	})
}

// KeepWriteQuorum reports whether every erasure set takes writes while the
// given pods are down.
func (ps Pools) KeepWriteQuorum(down []string) bool {
	for _, p := range ps {
		lost := map[int]int{}
		for server := range p.Servers {
			if !slices.Contains(down, p.Pod(server)) {
				continue
			}
			// MinIO expands host{0...S}/path{0...D} with the host varying
			// fastest, and cuts that list into sets.
			for drive := range p.Drives {
				set := (drive*p.Servers + server) / p.SetSize
				if lost[set]++; p.SetSize-lost[set] < p.WriteQuorum() {
					return false
				}
			}
		}
	}
	return true
}

func (ps Pools) validate() error {
	members := 0
	for _, p := range ps {
		if p.StatefulSet == "" || p.Servers < 1 || p.Servers > MaxMembers || p.Drives < 1 || p.Drives > MaxDrives ||
			p.SetSize < 1 || p.Parity < 0 || p.Parity > p.SetSize/2 {
			return fmt.Errorf("pool %q has an impossible layout", p.Name)
		}
		members += p.Servers
	}
	if members < 1 || members > MaxMembers {
		return fmt.Errorf("a tenant has 1 to %d servers, not %d", MaxMembers, members)
	}
	return nil
}
