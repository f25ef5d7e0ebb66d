//go:build integration

package lab

import (
	"context"
	"errors"
	"time"

	"github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/integration/load"
)

// Load is a load client of the tenant's Service.
type Load struct {
	*load.Load
	tn *Tenant
}

// NewLoad makes the buckets of load.Everything, and sends no more until it is told to.
func (tn *Tenant) NewLoad() Load {
	tn.T.Helper()
	return tn.NewLoadOf(load.Everything)
}

// NewLoadOf is NewLoad for another mix.
func (tn *Tenant) NewLoadOf(mix load.Mix) Load {
	tn.T.Helper()
	return tn.NewLoadWith(mix, load.Fresh)
}

// NewLoadWith is NewLoadOf for another kind of client.
func (tn *Tenant) NewLoadWith(mix load.Mix, habit load.Habit) Load {
	tn.T.Helper()
	tn.waitForService()
	l, err := load.New(context.Background(), tn.s3(Service, habit), mix)
	Must(tn.T, err)
	tn.T.Cleanup(func() { l.Stop() })
	tn.followAbsences(l)
	return Load{Load: l, tn: tn}
}

// StartLoad writes a few objects, and then keeps sending the requests of load.Everything.
func (tn *Tenant) StartLoad() Load {
	tn.T.Helper()
	return tn.StartLoadOf(load.Everything)
}

// StartLoadOf is StartLoad for another mix.
func (tn *Tenant) StartLoadOf(mix load.Mix) Load {
	tn.T.Helper()
	l := tn.NewLoadOf(mix)
	Must(tn.T, l.Fill(context.Background(), 8))
	l.Start()
	return l
}

// Via returns the same load, with the same history, sending to one pod.
func (l Load) Via(pod string) Load {
	l.tn.T.Helper()
	return Load{Load: l.Load.Via(l.tn.S3(pod)), tn: l.tn}
}

// Check lists and reads everything now, through a pod or the Service, and fails
// the test unless the history so far is right. The load may be running.
func (l Load) Check(pod string) {
	l.tn.T.Helper()
	l.check(pod, l.Verify)
}

type verifier func(context.Context, *minio.Client) error

func (l Load) check(pod string, verify verifier) {
	l.tn.T.Helper()
	err := verify(context.Background(), l.tn.S3(pod))
	if quirks := l.Report().Quirks; len(quirks) > 0 {
		l.tn.T.Logf("keys and versions that showed MinIO's known quirks: %v", quirks)
	}
	Must(l.tn.T, err)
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

// Finish stops the load, and checks it through the Service.
func (l Load) Finish() load.Report {
	l.tn.T.Helper()
	return l.finish(Service, l.Verify)
}

// FinishUnhealed is Finish in the middle of a change, before the tenant is Ready again.
func (l Load) FinishUnhealed() load.Report {
	l.tn.T.Helper()
	return l.finish(Service, l.VerifyUnhealed)
}

// FinishAfterFaults is Finish through the first pod. After an outage of the API
// server, kube-proxy may still list pods that are gone.
func (l Load) FinishAfterFaults() {
	l.tn.T.Helper()
	l.finish(l.tn.Record().Committed.Pools.Members()[0], l.Verify)
}

func (l Load) finish(pod string, verify verifier) load.Report {
	l.tn.T.Helper()
	report := l.Stop()
	l.tn.waitForService()
	l.tn.T.Logf("the client saw %v", report)
	l.check(pod, verify)
	return report
}

// FinishWithoutFailures is Finish, and also fails the test if any request failed.
func (l Load) FinishWithoutFailures() {
	l.tn.T.Helper()
	Must(l.tn.T, Equal("failed requests", l.Finish().Failed, 0))
}
