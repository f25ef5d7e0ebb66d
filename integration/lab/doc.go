//go:build integration

// Package lab is the harness of the real-cluster tests. They run on the node
// that cluster.sh starts, so they reach pods and Services by name and see every
// container's processes. A test looks like this:
//
//	func TestPublicMetrics(t *testing.T) {
//		t.Parallel() // unless it disturbs the operator or the API server
//		tn := lab.NewTenant(t, lab.Pool("a", 4, 1)).Start()
//		load, before := tn.StartLoad(), tn.Snapshot()
//
//		tn.Change(func() { tn.SetConfig(lab.PublicMetrics) })
//
//		lab.Must(t, tn.MetricsAnswer(http.StatusOK))
//		lab.Must(t, before.Restarted(1)) // once, in the same pods and containers
//		load.Finish()                    // nothing was lost, hidden or changed
//	}
//
// Each tenant has its own namespace. Wait for conditions with Eventually, and never assert a speed. Faults such as
// FreezeAgent return their undo, which also runs when the test ends. OnNodes gives a serial test further nodes.
// A request that gets an error fails only FinishWithoutFailures. NewLoad lets a test send its own requests into the load's history.
//
// The lab's volumes are folders, so they do not fill up or resize, fsync proves nothing, and tenants need MINIO_CI_CD=on.
package lab
