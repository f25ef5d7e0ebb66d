//go:build integration

package lab

import (
	"context"
	"errors"
	"time"

	"lockstep.local/lockstep/integration/load"
)

// Load is a load client of the tenant's Service.
type Load struct {
	*load.Load
	tn *Tenant
}

// NewLoad makes the client's bucket, and sends no more until Fill or Start.
func (tn *Tenant) NewLoad() Load {
	tn.T.Helper()
	return tn.NewLoadWith(load.Fresh)
}

// NewLoadWith is NewLoad for another kind of client.
func (tn *Tenant) NewLoadWith(habit load.Habit) Load {
	tn.T.Helper()
	tn.waitForService()
	l, err := load.New(context.Background(), tn.s3(Service, habit))
	Must(tn.T, err)
	tn.T.Cleanup(func() { l.Stop() })
	return Load{Load: l, tn: tn}
}

// StartLoad writes a few objects, and then keeps writing and reading.
func (tn *Tenant) StartLoad() Load {
	tn.T.Helper()
	l := tn.NewLoad()
	Must(tn.T, l.Fill(context.Background(), 8))
	l.Start()
	return l
}

// AwaitCalm waits until the load has run for a second without a failure, and all that it sent before has ended.
func (l Load) AwaitCalm() {
	l.tn.T.Helper()
	began := time.Now()
	Eventually(l.tn.T, "requests succeed", func() error {
		from := l.InFlightSince().Add(-time.Second)
		return errors.Join(Equal("a second has passed", from.After(began), true), Equal("failed", len(l.Since(from).Failed()), 0))
	})
}

// Finish stops the load, and fails the test unless every acknowledged write reads back.
func (l Load) Finish() load.Report {
	l.tn.T.Helper()
	report := l.Stop()
	l.tn.waitForService()
	l.tn.T.Logf("the client saw %v", report)
	Must(l.tn.T, l.Verify(context.Background(), l.tn.S3(Service)))
	return report
}

// FinishAfterFaults is Finish for a test that takes servers away. It logs the
// reads that MinIO wrongly answered with "not found" meanwhile: see ReadBack.
func (l Load) FinishAfterFaults() {
	l.tn.T.Helper()
	report := l.Stop()
	l.tn.waitForService()
	// After an outage of the API server, kube-proxy may still list pods that are gone.
	hidden, err := l.ReadBack(context.Background(), l.tn.S3(l.tn.Record().Committed.Pools.Members()[0]))
	l.tn.T.Logf("the client saw %d requests, %d failed, %d wrongly not found, %d writes acknowledged",
		report.Requests, report.Failed, len(hidden), report.Acknowledged)
	Must(l.tn.T, err)
}

// FinishWithoutFailures is Finish, and also fails the test if any request failed.
func (l Load) FinishWithoutFailures() {
	l.tn.T.Helper()
	Must(l.tn.T, Equal("failed requests", l.Finish().Failed, 0))
}
