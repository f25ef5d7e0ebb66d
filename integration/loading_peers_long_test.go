//go:build integration && long

package integration

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
)

// stallingProvider is an OpenID provider that, once it stalls, begins each answer and does not end it until it is mended.
func stallingProvider(t *testing.T) (url string, stall, mend func()) {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(lab.OperatorPods(t)[0].Status.HostIP, "0"))
	lab.Must(t, err)
	url = "http://" + listener.Addr().String()
	var stalls atomic.Bool
	mended := make(chan struct{})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if stalls.Load() {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-mended:
			case <-t.Context().Done():
			}
		}
		// One document serves for discovery and as the list of keys.
		_, _ = fmt.Fprintf(w, `{"jwks_uri": %q, "keys": []}`, url)
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return url, func() { stalls.Store(true) }, func() { close(mended) }
}

// A server that is loading its users or buckets fails its health check, and takes root's writes all the same.
func TestLongAServerThatReturnsToLoadingPeersHidesNothing(t *testing.T) {
	t.Parallel()
	const returning = "store-a-1"
	peers := []string{"store-a-0", "store-a-2", "store-a-3"}
	provider, stall, mend := stallingProvider(t)
	tn := lab.NewTenant(t, lab.Pool("a", 4, 4))
	tn.Config = []string{"MINIO_IDENTITY_OPENID_CONFIG_URL=" + provider, "MINIO_IDENTITY_OPENID_CLIENT_ID=lab"}
	tn.Start().WaitAllDrivesSeen()
	l := tn.NewLoad()
	keys, tagged := l.Keys(load.Unversioned, 60), l.Keys(load.Versioned, 10)
	lab.Must(t, l.Put(t.Context(), slices.Concat(keys, tagged)...))
	admitOperator := keepOperatorOut(tn)

	admit, before := takeAway(tn, returning, (*lab.Tenant).DeletePod), tn.Starts()
	stall()
	for _, pod := range peers {
		tn.Signal(pod, lab.MinIOBinary, syscall.SIGKILL)
	}
	for _, pod := range peers {
		lab.Eventually(t, pod+" has started anew, and sees its peers", func() error {
			return errors.Join(lab.Equal("starts", tn.Starts()[pod], before[pod]+1), tn.SeesDrives(pod, 12))
		})
	}
	stays := l.Via(peers[0])
	lab.Must(t, stays.Put(t.Context(), keys...))
	lab.Must(t, stays.Tag(t.Context(), tagged...))

	admit()
	lab.Eventually(t, "its peer uses its drives", func() error { return tn.SeesAllDrives(peers[0]) })
	code, _, err := tn.Fetch(peers[0], "/minio/health/cluster")
	lab.Must(t, errors.Join(err, lab.Equal("the peer's health", code, http.StatusServiceUnavailable)))
	l.Check(peers[0])

	mend()
	admitOperator()
	tn.WaitReady()
}
