package load

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

func TestWindowSpansEveryFailure(t *testing.T) {
	for pattern, want := range map[string]time.Duration{"": 0, "...": 0, ".x..": 1, ".x...x..": 5, "..xx": 1} {
		var span Span
		for i, c := range pattern {
			r := Request{Sent: time.Unix(0, int64(i))}
			if c == 'x' {
				r.Err = errors.New("refused")
			}
			span = append(span, r)
		}
		if got := span.Window(); got != want {
			t.Errorf("%q: %d, want %d", pattern, got, want)
		}
	}
}

func TestARequestThatNetHTTPRepeatsHasFailed(t *testing.T) {
	var seen atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if seen.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	client := http.Client{Transport: once{server.Client().Transport}}
	for i, wantOK := range []bool{true, false} {
		response, err := client.Get(server.URL)
		if err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
		if (err == nil) != wantOK {
			t.Errorf("request %d, after %d tries in all: %v", i+1, seen.Load(), err)
		}
	}
}
