//go:build integration && long

package integration

import (
	"net/http"
	"testing"
	"time"

	"lockstep.local/lockstep/integration/lab"
)

// BenchmarkAccept compares the cheapest request on a new connection, with and without the filter through which MinIO's accept passes.
func BenchmarkAccept(b *testing.B) {
	const requests = 500
	filtered, plain := lab.NewTenant(b, lab.Pool("a", 1, 1)), lab.NewTenant(b, lab.Pool("a", 1, 1))
	plain.RefuseHandover()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	timer := func(tn *lab.Tenant) func() time.Duration {
		request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+tn.Start().Pod(leaderPod).Status.PodIP+":9000/minio/health/live", nil)
		lab.Must(b, err)
		return func() time.Duration {
			began := time.Now()
			for range requests {
				response, err := client.Do(request)
				lab.Must(b, err)
				lab.Must(b, response.Body.Close())
			}
			return time.Since(began) / requests
		}
	}
	timeFiltered, timePlain := timer(filtered), timer(plain)
	var with, without []float64
	for b.Loop() {
		with, without = append(with, timeFiltered().Seconds()), append(without, timePlain().Seconds())
	}
	b.ReportMetric(1e6*median(without), "µs-plain")
	b.ReportMetric(median(with)/median(without), "filtered/plain")
}
