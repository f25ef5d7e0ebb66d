package load

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// store is just enough of S3. Over TLS the client sends bodies as they are.
type store struct {
	mu       sync.Mutex
	objects  map[string][]byte
	down     bool
	requests int
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	body, _ := io.ReadAll(r.Body)
	data, found := s.objects[r.URL.Path]
	switch {
	case s.down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.Method == http.MethodPut:
		s.objects[r.URL.Path] = body
	case !found:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = w.Write(data)
	}
}

func (s *store) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func filled(t *testing.T) (*store, *Load) {
	t.Helper()
	s := &store{objects: map[string][]byte{}}
	server := httptest.NewTLSServer(s)
	t.Cleanup(server.Close)
	client, err := NewClient(server.Listener.Addr().String(), "user", "password", server.Client().Transport.(*http.Transport).TLSClientConfig)
	if err != nil {
		t.Fatal(err)
	}
	l, err := New(t.Context(), client)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(l.Fill(t.Context(), 3), l.Verify(t.Context(), client)); err != nil {
		t.Fatal(err)
	}
	return s, l
}

func TestEachFailureIsOneRequest(t *testing.T) {
	s, l := filled(t)
	s.change(func() { s.down, s.requests = true, 0 })
	for n := range 3 {
		l.send(n)
	}
	s.change(func() {
		if r := l.Report(); r.Failed != 3 || r.Acknowledged != 3 || s.requests != 3 {
			t.Errorf("the server got %d requests, and the report is: %v", s.requests, r)
		}
	})
}

func TestVerifyFindsDamage(t *testing.T) {
	for name, damage := range map[string]func(objects map[string][]byte, path string){
		"gone":    func(objects map[string][]byte, path string) { delete(objects, path) },
		"changed": func(objects map[string][]byte, path string) { objects[path][7]++ },
	} {
		s, l := filled(t)
		s.change(func() { damage(s.objects, "/"+bucket+"/"+l.written[1].key) })
		if err := l.Verify(t.Context(), l.client); !errors.Is(err, ErrLost) {
			t.Errorf("%s: got %v, want ErrLost", name, err)
		}
	}
}

func TestVerifyRemembersAnObjectThatWasHidden(t *testing.T) {
	s, l := filled(t)
	var hidden map[string][]byte
	s.change(func() { hidden, s.objects = s.objects, nil })
	l.send(2)
	s.change(func() { s.objects = hidden })
	if err := l.Verify(t.Context(), l.client); !errors.Is(err, ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
	if denied, err := l.ReadBack(t.Context(), l.client); err != nil || len(denied) != 1 {
		t.Errorf("reading back: %v, with %v hidden", err, denied)
	}
	s.change(func() { s.objects = nil })
	if _, err := l.ReadBack(t.Context(), l.client); !errors.Is(err, ErrLost) {
		t.Errorf("reading back what stays hidden: got %v, want ErrLost", err)
	}
}

func TestTimeWithErrors(t *testing.T) {
	at := func(ms int, err error) request {
		return request{sent: time.UnixMilli(int64(ms)), took: time.Duration(ms) * time.Millisecond, err: err}
	}
	report := summarize([]request{at(900, io.EOF), at(0, nil), at(100, io.EOF), at(200, nil), at(5000, io.EOF)}, 1)
	if report.Failed != 3 || len(report.Outages) != 2 || report.TimeWithErrors != time.Second || report.Slowest != 200*time.Millisecond {
		t.Errorf("got %v", report)
	}
}

func TestNotFoundDuringAPauseIsAFailedRequest(t *testing.T) {
	s, l := filled(t)
	var hidden map[string][]byte
	s.change(func() { hidden, s.objects = s.objects, nil })
	l.send(2)
	s.change(func() { s.objects, s.down = hidden, true })
	l.send(0)
	s.change(func() { s.down = false })
	if err := l.Verify(t.Context(), l.client); err != nil || l.Report().Failed != 2 {
		t.Errorf("got %v, and the report: %v", err, l.Report())
	}
}
