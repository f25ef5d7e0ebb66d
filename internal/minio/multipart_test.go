package minio

import (
	"testing"

	"lockstep.local/lockstep/protocol"
)

func TestWhichUploadsAreOpenInAPool(t *testing.T) {
	pool := protocol.Pool{StatefulSet: "a", Servers: 4, Drives: 1, SetSize: 4}
	for name, c := range map[string]struct {
		// pods lists, by upload, those that have a copy.
		pods map[string][]string
		want int
	}{
		"none":                      {},
		"two of one key":            {map[string][]string{"1f/x": {"a-0", "a-1", "a-2", "a-3"}, "1f/y": {"a-0", "a-1", "a-2"}}, 2},
		"on half of the drives":     {map[string][]string{"1f/x": {"a-0", "a-3"}}, 1},
		"remains of two that ended": {map[string][]string{"1f/x": {"a-0"}, "1f/y": {"a-1"}}, 0},
		"in another pool":           {map[string][]string{"1f/x": {"b-0", "b-1", "b-2", "b-3"}}, 0},
	} {
		files := map[string][]byte{}
		for upload, pods := range c.pods {
			for _, pod := range pods {
				files[pod+".hl:9000/export/.minio.sys/multipart/"+upload+"/xl.meta"] = nil
			}
		}
		got := openUploadsIn(inspection(t, files), pool)
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
