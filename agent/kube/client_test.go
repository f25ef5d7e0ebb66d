package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestOnlyTheAPIServersWordProvesAbsence(t *testing.T) {
	type answer struct {
		code   int
		body   string
		absent bool
	}
	const status, pod = `{"kind":"Status","apiVersion":"v1","status":"Failure",`, `{"kind":"Pod","apiVersion":"v1",`
	answers := map[string]answer{
		"deleted":     {404, status + `"reason":"NotFound","code":404}`, true},
		"unscheduled": {200, pod + `"spec":{}}`, true},
		"terminating": {200, pod + `"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"},"spec":{"nodeName":"n"}}`, false},
		"pending":     {200, pod + `"spec":{"nodeName":"n"},"status":{"phase":"Pending"}}`, false},
		"forbidden":   {403, status + `"reason":"Forbidden","code":403}`, false},
		"proxy":       {404, "no route", false},
		"down":        {503, "", false},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("resourceVersion") {
			t.Error("the read may come from a cache")
		}
		a := answers[path.Base(r.URL.Path)]
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(a.code)
		_, _ = fmt.Fprint(w, a.body)
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL}, Identity{Namespace: "ns"}, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range answers {
		if absent, err := client.RunsNothing(t.Context(), name); absent != want.absent {
			t.Errorf("%s: absent is %v (%v)", name, absent, err)
		}
	}
}

func TestACallAfterATimeoutReachesAnotherAPIServer(t *testing.T) {
	var dead string
	var first sync.Once
	connected := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			t.Error("the test needs HTTP/2, and got", r.Proto)
		}
		// The first connection leads to a server that has died.
		first.Do(func() { dead = r.RemoteAddr; close(connected) })
		if r.RemoteAddr == dead {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"kind":"Pod","apiVersion":"v1"}`)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, Identity{Namespace: "ns", Pod: "a"}, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	watched := make(chan error, 1)
	go func() { watched <- client.WatchAnnotations(t.Context(), func(map[string]string) {}) }()
	<-connected
	if _, err := client.Annotations(t.Context()); err == nil {
		t.Fatal("the dead server has answered")
	}
	// The watch is on the same connection, and its end shows that the client has dropped that.
	select {
	case <-watched:
	case <-time.After(callTimeout):
		server.CloseClientConnections()
		t.Fatal("the watch stays on the dead server")
	}
	if _, err := client.Annotations(t.Context()); err != nil {
		t.Error(err)
	}
}
