package minio

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"lockstep.local/lockstep/protocol"
)

func TestAServerThatHangsUpRevealsNoUser(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	client, err := NewClient(server.Listener.Addr().String(), "", protocol.Content{})
	if err != nil {
		t.Fatal(err)
	}
	const name = "hidden-name"
	_, lookup := client.User(t.Context(), name, false)
	_, signIn := client.HasPassword(t.Context(), name, "password")
	for _, err := range []error{lookup, signIn} {
		if err == nil || strings.Contains(err.Error(), name) {
			t.Errorf("got %v", err)
		}
	}
}
