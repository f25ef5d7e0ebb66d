//go:build integration

package lab

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"testing"
)

// outage is held for writing during WithoutAPIServer.
var outage sync.RWMutex

// WithoutAPIServer kills the API server, calls during, and starts it again.
// Meanwhile every use of Client waits, so other goroutines' tests go on
// unharmed, and during must not use it.
func WithoutAPIServer(t testing.TB, during func()) {
	t.Helper()
	outage.Lock()
	defer outage.Unlock()
	defer StopAPIServer(t)()
	during()
}

// betweenOutages is the transport of Client.
type betweenOutages struct{ next http.RoundTripper }

func (b betweenOutages) RoundTrip(request *http.Request) (*http.Response, error) {
	outage.RLock()
	defer outage.RUnlock()
	response, err := b.next.RoundTrip(request)
	if err != nil || request.URL.Query().Has("watch") {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
