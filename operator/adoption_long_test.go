//go:build long

package operator

import (
	"fmt"
	"testing"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestLongAdoptionResumesAfterEveryWrite(t *testing.T) {
	t.Parallel()
	for _, p := range []v2.Pool{pool("a", 4, 1), pool("a", 2, 2)} {
		t.Run(fmt.Sprint(p.Servers, " servers"), func(t *testing.T) {
			t.Parallel()
			write := 1
			for adoptWithDeath(t, p, write) {
				write++
			}
			t.Log(write, "writes")
		})
	}
}
