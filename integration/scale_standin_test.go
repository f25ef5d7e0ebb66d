//go:build integration && long

package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/integration/lab"
)

const standInImage = "stand-in"

// standInPause lasts from the first stop to the last release.
type standInPause struct {
	lasted   time.Duration
	apiCalls int
}

// standInServers plays the launcher and the MinIO of every member.
type standInServers struct {
	address string
	members int

	mu       sync.Mutex
	serving  int
	apiCalls int
	// stoppedAt and callsBefore are from the beginning of the pause.
	stoppedAt   time.Time
	callsBefore int
	last        standInPause
}

func newStandInServers(t testing.TB, members int) *standInServers {
	s := &standInServers{members: members}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case s.serving < members:
			w.WriteHeader(http.StatusServiceUnavailable)
		case !strings.Contains(r.URL.Path, "/health/"):
			// With root locked out, an agent goes by health alone.
			w.WriteHeader(http.StatusForbidden)
			_, _ = fmt.Fprint(w, `{"Code":"AccessDenied"}`)
		}
	}))
	t.Cleanup(server.Close)
	s.address = server.Listener.Addr().String()
	return s
}

func (s *standInServers) addLauncher(t testing.TB, dir string) (socket string) {
	socket = filepath.Join(dir, "s")
	listener, err := net.Listen("unix", socket)
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		state := control.State{Version: control.Version, Image: standInImage, Binary: "sum"}
		for commands, states := json.NewDecoder(conn), json.NewEncoder(conn); states.Encode(state) == nil; {
			var command control.Command
			if commands.Decode(&command) != nil {
				return
			}
			s.carryOut(command, &state)
		}
	}()
	return socket
}

func (s *standInServers) carryOut(command control.Command, state *control.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch state.Seq = command.Seq; command.Op {
	case control.OpStart:
		state.Generation, state.Frozen = command.Start.Generation, true
	case control.OpStop:
		if s.serving == s.members {
			s.stoppedAt, s.callsBefore = time.Now(), s.apiCalls
		}
		state.Generation = ""
		s.serving--
	case control.OpRelease:
		state.Frozen = false
		if s.serving++; s.serving == s.members {
			s.last = standInPause{time.Since(s.stoppedAt), s.apiCalls - s.callsBefore}
		}
	}
}

func (s *standInServers) onAPICall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apiCalls++
}

func (s *standInServers) calls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.apiCalls
}

func (s *standInServers) lastPause() standInPause {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}
