//go:build integration

package integration

import (
	"net/http"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// A pod boots what its peers run, whatever the Tenant and its Secret say meanwhile.
func testRunWithoutTheOperator(t *testing.T, tn *lab.Tenant) {
	first, starts := tn.WaitReady(), tn.Starts()
	load := tn.StartLoad()

	peer := tn.Servers()["store-a-0"]
	startOperator := lab.StopOperator(t)
	tn.SetConfig(lab.PublicMetrics)
	tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Pools = append(tenant.Spec.Pools, lab.Pool("b", 2, 2)) })

	tn.ReplacePod("store-a-2")
	tn.WaitAllDrivesSeen()
	booted := tn.Servers()["store-a-2"]
	lab.Must(t, lab.Equal("generation", booted.Generation, peer.Generation))
	lab.Must(t, lab.Equal("pool list", booted.Env["MINIO_ARGS"], peer.Env["MINIO_ARGS"]))
	lab.Must(t, tn.MetricsAnswer(http.StatusForbidden))
	lab.Must(t, load.VerifyUnhealed(t.Context(), tn.S3("store-a-2")))
	lab.Must(t, lab.Equal("a peer's starts", tn.Starts()["store-a-0"], starts["store-a-0"]))

	startOperator()
	tn.WaitNewer(first)
	lab.Must(t, lab.Equal("servers", len(tn.Servers()), 6))
	lab.Must(t, tn.MetricsAnswer(http.StatusOK))
	load.Finish()
}
