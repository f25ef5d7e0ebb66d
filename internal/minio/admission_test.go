package minio

import (
	"strings"
	"testing"

	"github.com/minio/madmin-go/v3"

	"lockstep.local/lockstep/protocol"
)

// seeing returns the formats of one set with a drive on each of the given number of pods.
func seeing(size, seen int) (pools protocol.Pools, formats []driveFormat) {
	pools = protocol.Pools{{StatefulSet: "a", Servers: size, Drives: 1, SetSize: size, Parity: size / 2}}
	for _, pod := range pools.Members()[:seen] {
		format := driveFormat{pod: pod}
		format.XL.This, format.XL.Sets = pod, [][]string{pools.Members()}
		formats = append(formats, format)
	}
	return pools, formats
}

func TestHowManyDrivesFindEveryObject(t *testing.T) {
	for size := 2; size <= 16; size++ {
		for seen := 1; seen <= size; seen++ {
			// The worst case: every unseen drive is among the few that took the write.
			copiesSeen := size/2 + 1 - (size - seen)
			_, formats := seeing(size, seen)
			if got, want := findsEveryObject(formats), copiesSeen >= (size+1)/2; got != want {
				t.Errorf("%d of %d drives: %t", seen, size, got)
			}
		}
	}
}

func TestAServerWaitsOnlyForDrivesThatAreThere(t *testing.T) {
	pools, formats := seeing(3, 2)
	server := func(pod, state, drive string) madmin.ServerProperties {
		return madmin.ServerProperties{Endpoint: pod + ".t-hl.ns.svc.cluster.local:9000", State: state, Disks: []madmin.Disk{{State: drive}}}
	}
	for name, c := range map[string]struct {
		third       madmin.ServerProperties
		gone, waits bool
	}{
		"its drive works":                {server("a-2", "online", "ok"), false, true},
		"it works, but gossip is cut":    {server("a-2", "online", "ok"), true, true},
		"it is about to start":           {server("a-2", "offline", "offline"), false, true},
		"it is still joining":            {server("a-2", "initializing", "offline"), false, true},
		"its pod is gone":                {server("a-2", "offline", "offline"), true, false},
		"it runs, but its drive is dead": {server("a-2", "online", "faulty"), false, false},
	} {
		servers := []madmin.ServerProperties{server("a-0", "online", "ok"), server("a-1", "online", "ok"), c.third}
		err := seesAllThatRun(formats, pools, servers, func(string) bool { return c.gone })
		if (err != nil) != c.waits || (err != nil && !strings.HasSuffix(err.Error(), "a-2")) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
