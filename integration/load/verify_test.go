package load

import (
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// stored is one version of an object. A delete marker has no data.
type stored struct {
	id     string
	data   []byte
	header http.Header
}

// store is just enough of S3 to plant faults in. It keeps every version in every
// bucket. Over TLS the client sends bodies as they are.
type store struct {
	mu       sync.Mutex
	objects  map[string][]stored
	unlisted string
	down     bool
	requests int
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	body, _ := io.ReadAll(r.Body)
	path, query := r.URL.Path[1:], r.URL.Query()
	versions := s.objects[path]
	at := len(versions) - 1
	if query.Has("versionId") {
		at = slices.IndexFunc(versions, func(v stored) bool { return v.id == query.Get("versionId") })
	}
	switch {
	case s.down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case query.Has("prefix"):
		s.list(w, path, query.Get("prefix"), query.Has("versions"))
	case strings.HasSuffix(path, "/"):
	case r.Method == http.MethodDelete:
		s.objects[path] = append(versions, stored{})
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut:
		v := stored{id: strconv.Itoa(s.requests), data: body, header: http.Header{}}
		for _, name := range []string{"Content-Type", "X-Amz-Tagging", "X-Amz-Meta-" + metadataName} {
			v.header.Set(name, r.Header.Get(name))
		}
		s.objects[path] = append(versions, v)
		w.Header().Set("X-Amz-Version-Id", v.id)
	case at < 0 || versions[at].data == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		maps.Copy(w.Header(), versions[at].header)
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = w.Write(versions[at].data)
	}
}

func (s *store) list(w io.Writer, bucket, prefix string, withVersions bool) {
	type entry struct {
		Key       string
		VersionID string `xml:"VersionId"`
		Size      int
	}
	var result struct {
		XMLName           xml.Name `xml:"ListResult"`
		Contents, Version []entry
	}
	for path, versions := range s.objects {
		if !strings.HasPrefix(path, bucket+prefix) || path == s.unlisted {
			continue
		}
		for i, v := range versions {
			if e := (entry{path[len(bucket):], v.id, len(v.data)}); withVersions {
				result.Version = append(result.Version, e)
			} else if i == len(versions)-1 && v.data != nil {
				result.Contents = append(result.Contents, e)
			}
		}
	}
	_ = xml.NewEncoder(w).Encode(result)
}

func (s *store) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// planted is a store with three keys, each of which was written twice.
type planted struct {
	*store
	load                      *Load
	plain, deleted, versioned *Key
}

func plant(t *testing.T) planted {
	t.Helper()
	s := &store{objects: map[string][]stored{}}
	server := httptest.NewTLSServer(s)
	t.Cleanup(server.Close)
	client, err := NewClient(server.Listener.Addr().String(), "user", "password", server.Client().Transport.(*http.Transport).TLSClientConfig)
	if err != nil {
		t.Fatal(err)
	}
	l, err := New(t.Context(), client, Everything)
	if err != nil {
		t.Fatal(err)
	}
	keys := append(l.Keys(Unversioned, 2), l.Keys(Versioned, 1)...)
	if err := errors.Join(l.Put(t.Context(), keys...), l.Put(t.Context(), keys...), l.Delete(t.Context(), keys[1]), l.Verify(t.Context(), client)); err != nil {
		t.Fatal(err)
	}
	return planted{s, l, keys[0], keys[1], keys[2]}
}

func (p planted) keep(key *Key, from, to int) {
	p.objects[key.String()] = p.objects[key.String()][from:to]
}

func (p planted) second(key *Key) stored { return p.objects[key.String()][1] }

func TestVerifyFindsPlantedFaults(t *testing.T) {
	for _, c := range []struct {
		want   Fault
		damage func(p planted)
	}{
		{OldContent, func(p planted) { p.keep(p.plain, 0, 1) }},
		{Returned, func(p planted) { p.keep(p.deleted, 0, 2) }},
		{NotListed, func(p planted) { p.unlisted = p.plain.String() }},
		{LostVersion, func(p planted) { p.keep(p.versioned, 1, 2) }},
		{ListedTwice, func(p planted) {
			p.objects[p.versioned.String()] = append(p.objects[p.versioned.String()], p.second(p.versioned))
		}},
		{WrongTags, func(p planted) { p.second(p.plain).header.Del("X-Amz-Tagging") }},
		{WrongTags, func(p planted) { p.objects[p.versioned.String()][0].header.Del("X-Amz-Tagging") }},
		{WrongMetadata, func(p planted) { p.second(p.plain).header.Del("X-Amz-Meta-" + metadataName) }},
		{WrongMetadata, func(p planted) { p.second(p.versioned).header.Set("Content-Type", "text/plain") }},
		{Corrupt, func(p planted) { p.second(p.plain).data[7]++ }},
	} {
		p := plant(t)
		p.change(func() { c.damage(p) })
		for _, err := range []error{p.load.Verify(t.Context(), p.load.client), p.load.VerifyStored(t.Context(), p.load.client)} {
			if got := faultOf(t, err); got != c.want {
				t.Errorf("want %q, got: %v", c.want, err)
			}
		}
	}
}

func TestAKeyThatWasHiddenDuringAPauseFailsVerify(t *testing.T) {
	p := plant(t)
	var hidden map[string][]stored
	p.change(func() { hidden, p.objects = p.objects, nil })
	if found, err := p.load.get(t.Context(), p.plain, version{}, true); found || err != nil {
		t.Fatal(found, err)
	}
	p.change(func() { p.objects, p.down = hidden, true })
	if err := p.load.Verify(t.Context(), p.load.client); err == nil || !strings.Contains(err.Error(), "requests failed") {
		t.Errorf("with the store down: %v", err)
	}
	p.change(func() { p.down = false })
	if got := faultOf(t, p.load.Verify(t.Context(), p.load.client)); got != NotFound {
		t.Errorf("got %q", got)
	}
	if err := p.load.VerifyStored(t.Context(), p.load.client); err != nil {
		t.Errorf("without the traffic's reads: %v", err)
	}
}

func TestEachFailureIsOneRequest(t *testing.T) {
	p := plant(t)
	p.change(func() { p.down, p.requests = true, 0 })
	traffic := traffic{Load: p.load}
	const requests = 3 * uploadEvery
	for n := range requests {
		traffic.send(n)
	}
	r := p.load.Stop()
	p.change(func() {
		if r.Failed != requests || r.Uploads.Failed != 3 || r.Acknowledged != 6 || p.requests != requests+3 {
			t.Errorf("the server got %d requests, and the report is: %v", p.requests, r)
		}
		p.down = false
	})
	if err := p.load.Verify(t.Context(), p.load.client); err != nil {
		t.Errorf("a failed request is no wrong answer: %v", err)
	}
}
