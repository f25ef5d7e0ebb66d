package changes

import (
	"fmt"
	"slices"
	"strings"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Work is the planned disruptions that a tenant's spec still calls for.
type Work struct {
	// Restart says what the servers would restart for; see Differences.
	Restart []string
	// Proposal is the generation of that restart, once the record names it.
	Proposal protocol.ID
	// Joining and Leaving name pools.
	Joining, Leaving []string
	Pods, Volumes    int
	Stop, Start      bool
}

func (w Work) none() bool { return len(w.effects()) == 0 }

// effects completes "it would".
func (w Work) effects() (effects []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			effects = append(effects, fmt.Sprintf(format, args...))
		}
	}
	add(w.Stop, "stop all servers")
	add(w.Start, "start all servers")
	add(len(w.Restart) > 0, "restart all servers together for %s", status.List(w.Restart))
	add(len(w.Joining) > 0, "add pool %s", status.List(w.Joining))
	add(len(w.Leaving) > 0, "drain and remove pool %s", status.List(w.Leaving))
	add(w.Pods > 0, "replace %s", count(w.Pods, "pod"))
	add(w.Volumes > 0, "delete and rebuild %s", count(w.Volumes, "volume"))
	return effects
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss, one at a time", n, thing)
}

// Differences names what sets two contents apart, and gives no value but the image.
func Differences(was, is protocol.Content) []string {
	values := func(c protocol.Content) map[string]string {
		all := map[string]string{}
		for _, v := range c.Env {
			all[v.Name] = v.Value
		}
		return all
	}
	var found []string
	old, wanted := values(was), values(is)
	for name, value := range wanted {
		if had, set := old[name]; !set {
			found = append(found, name+" added")
		} else if had != value {
			found = append(found, name+" changed")
		}
		delete(old, name)
	}
	for name := range old {
		found = append(found, name+" removed")
	}
	for what, differs := range map[string]bool{
		"image " + is.Image:       was.Image != is.Image,
		"the server's flags":      !slices.Equal(was.Flags, is.Flags),
		"the pool list":           !slices.Equal(was.Pools, is.Pools),
		"TLS":                     was.TLS != is.TLS,
		v2.RestartAnnotation:      was.RestartToken != is.RestartToken,
		"the certificates or CAs": !(protocol.Content{CAs: was.CAs, Leaves: was.Leaves}).Same(protocol.Content{CAs: is.CAs, Leaves: is.Leaves}),
	} {
		if differs {
			found = append(found, what)
		}
	}
	slices.Sort(found)
	if found == nil {
		return []string{"a change that the servers must agree on"}
	}
	return found
}

func sentence(effects []string) string { return strings.Join(effects, ", and ") }
