package protocol

import "testing"

func TestAnAdoptedGenerationIsGoneBackToUnderTheSameImage(t *testing.T) {
	pools := Pools{{StatefulSet: "t-a", Servers: 4, Drives: 1, SetSize: 4, Parity: 2}}
	adopted := &Ref{Number: 1, ID: "a", Pools: pools, Image: "minio:1"}
	for image, reverts := range map[string]bool{"minio:1": true, "minio:2": false} {
		failed := &Ref{Number: 2, ID: "b", Pools: pools, Image: image, Binary: "sum"}
		rec := Record{Verified: adopted, Committed: failed, Proposed: failed, Failed: &Failure{ID: "b"}}
		if got := rec.Pending().Is(adopted); got != reverts {
			t.Errorf("after a failure of %s: going back is %t", image, got)
		}
	}
}
