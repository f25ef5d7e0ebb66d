package minio

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"lockstep.local/lockstep/protocol"
)

func TestOnlyAnAppliedDenyShowsThatPoliciesCount(t *testing.T) {
	const head = `{"AccountName":"Policy","Server":{"Policy":{"Statement":[{"Effect":"Deny"}]}},`
	for reply, want := range map[string]struct{ applies, fails bool }{
		head + `"Policy":{"Statement":[{"Effect":"Allow"},{"Effect":"Deny"}]},"Buckets":[never read`: {applies: true},
		head + `"Policy":{"Statement":[{"Effect":"Allow"}]},"Buckets":null}`:                         {},
		head + `"Buckets":null}`: {fails: true},
		head:                     {fails: true},
		"":                       {fails: true},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) }))
		client, err := NewClient(server.Listener.Addr().String(), "", protocol.Content{})
		if err != nil {
			t.Fatal(err)
		}
		if applies, err := client.AppliesDenials(t.Context(), "user", "password"); applies != want.applies || (err != nil) != want.fails {
			t.Errorf("%s: got %v, %v", reply, applies, err)
		}
		server.Close()
	}
}
