//go:build integration && long

package integration

import (
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestLongCreateTenant(t *testing.T) {
	t.Parallel()
	bootEach(t,
		shape{"1x1", []v2.Pool{lab.Pool("a", 1, 1)}, false, "data0-store-a-0", 1},
		shape{"3x2 with the default TLS", []v2.Pool{lab.Pool("a", 3, 2)}, true, "data1-store-a-2", 6},
		shape{"two pools", []v2.Pool{lab.Pool("b", 2, 2), lab.Pool("a", 2, 2)}, false, "data1-store-b-1", 8},
	)
}
