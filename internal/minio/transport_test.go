package minio

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/minio/madmin-go/v3"

	"lockstep.local/lockstep/protocol"
)

func clientOfMock(t *testing.T, handle http.HandlerFunc) *Client {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	root := []protocol.Var{{Name: "MINIO_ROOT_PASSWORD", Value: "password"}, {Name: "MINIO_ROOT_USER", Value: "root"}}
	c, err := NewClient(server.Listener.Addr().String(), "pod.tenant", protocol.Content{Env: root})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestNoRedirectIsFollowed(t *testing.T) {
	var followed atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Add(1) }))
	defer elsewhere.Close()
	for _, code := range []int{301, 302, 303, 307, 308} {
		c := clientOfMock(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, code) })
		_, storage := c.Storage(t.Context())
		for _, err := range []error{storage, c.Verify(t.Context(), "pod", "id")} {
			if err == nil || !strings.Contains(err.Error(), "redirect") {
				t.Errorf("%d: got %v", code, err)
			}
		}
	}
	if followed.Load() > 0 {
		t.Errorf("%d redirects were followed", followed.Load())
	}
}

func TestRepliesAreBounded(t *testing.T) {
	for name, c := range map[string]struct {
		code               int
		begin, repeat, end string
		mebibytes          int
	}{
		"an error":          {500, "", "x", "", 200},
		"one string":        {200, `{"Disks":[{"endpoint":"`, "x", `"}]}`, 200},
		"empty drives":      {200, `{"Disks":[`, "{},", "{}]}", 2},
		"numbers as drives": {200, `{"Disks":[`, "0,", "0]}", 2},
	} {
		client := clientOfMock(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.code)
			_, err := io.WriteString(w, c.begin)
			chunk := bytes.Repeat([]byte(c.repeat), 1<<20/len(c.repeat))
			for i := 0; i < c.mebibytes && err == nil; i++ {
				_, err = w.Write(chunk)
			}
			_, _ = io.WriteString(w, c.end)
		})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := client.Storage(t.Context())
		runtime.ReadMemStats(&after)
		t.Logf("%s: %d MiB were allocated in all", name, (after.TotalAlloc-before.TotalAlloc)>>20)
		if !errors.Is(err, errTooLarge) {
			t.Errorf("%s: got %.200v", name, err)
		}
	}
}

func TestTheDrivesOfALargeTenantFit(t *testing.T) {
	const drives = 2048
	metrics := &madmin.DiskMetrics{LastMinute: map[string]madmin.TimedAction{}, APICalls: map[string]uint64{}}
	for i := range 28 { // MinIO counts that many kinds of calls to a drive.
		metrics.LastMinute[fmt.Sprint("ReadFileStream", i)] = madmin.TimedAction{Count: 1e6, AccTime: 1e12, MinTime: 1e3, MaxTime: 1e9, Bytes: 1e12}
		metrics.APICalls[fmt.Sprint("ReadFileStream", i)] = 1e12
	}
	var info madmin.StorageInfo
	for range drives {
		info.Disks = append(info.Disks, madmin.Disk{Endpoint: strings.Repeat("e", 100), State: madmin.DriveStateOk, UUID: uuid.NewString(), Metrics: metrics})
	}
	c := clientOfMock(t, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(info) })
	// The second call shows that the first has given its turn back.
	for range 2 {
		storage, err := c.Storage(t.Context())
		if err != nil || storage.Online != drives {
			t.Fatalf("%d drives, %v", storage.Online, err)
		}
	}
}

func replyTo(ctx context.Context, path, tenant, body string) *reply {
	return newReply(httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil), io.NopCloser(strings.NewReader(body)), tenant)
}

func TestEachKindOfReplyHasItsLimit(t *testing.T) {
	message := `{"Records":[{"key":"a\"[,"}]}` + "\n"
	for _, c := range []struct {
		path, body string
		fits       bool
	}{
		{"/minio/admin/v3/trace", strings.Repeat(message, 100_000), true},
		{"/?events=s3:ObjectRemoved:Delete", strings.Repeat(message, 100_000), true},
		{"/minio/admin/v3/trace", "[" + strings.Repeat(message+",", 100_000), false},
		{"/minio/admin/v3/trace", `"` + strings.Repeat(" \n", largeReply), false},
		{"/bucket?versions", strings.Repeat("<Key>"+strings.Repeat("[,", 512)+"</Key>", 1000), true},
		{"/bucket?versions", strings.Repeat("<Version/>", 1<<20), false},
		{"/minio/admin/v3/idp/ldap/policy-entities", strings.Repeat("x", 5<<20), false},
		{"/minio/admin/v3/inspect-data", strings.Repeat("[,", 5<<20), true},
	} {
		r := replyTo(t.Context(), c.path, "", c.body)
		_, err := io.Copy(io.Discard, r)
		if _ = r.Close(); (err == nil) != c.fits {
			t.Errorf("%s with %.40q: %v", c.path, c.body, err)
		}
	}
}

func TestLargeRepliesTakeTurns(t *testing.T) {
	// The channel must belong to the test's bubble.
	defer func(shared chan struct{}) { largeOfAll = shared }(largeOfAll)
	synctest.Test(t, func(t *testing.T) {
		largeOfAll = make(chan struct{}, largeAtOnce)
		ctx, cancel := context.WithCancel(t.Context())
		read := func(tenant string, size int) (*reply, chan error) {
			r, done := replyTo(ctx, "/", tenant, strings.Repeat("x", size)), make(chan error, 1)
			go func() { _, err := io.Copy(io.Discard, r); done <- err }()
			synctest.Wait()
			return r, done
		}
		_, a1 := read("a", 2*largeReply)
		_, a2 := read("a", 2*largeReply)
		b, b1 := read("b", 2*largeReply)
		_, c1 := read("c", 2*largeReply)
		_, small := read("a", largeReply)
		if got := fmt.Sprint(len(a1), len(a2), len(b1), len(c1), len(small)); got != "1 0 1 0 1" {
			t.Error("finished:", got)
		}
		_ = b.Close()
		synctest.Wait()
		if len(a2) != 0 || len(c1) != 1 {
			t.Error("the turn did not go to the tenant that had none")
		}
		cancel()
		synctest.Wait()
		if len(a2) != 1 || len(largeOfAll) != 0 {
			t.Error("the end of the calls has not ended their turns")
		}
	})
}

func FuzzJSONScale(f *testing.F) {
	f.Add([]byte(`{"a":[1,"\"],",{"b":[]}],"c":"\\"}`), 7)
	f.Fuzz(func(t *testing.T, data []byte, cut int) {
		whole, pieces := new(jsonScale), new(jsonScale)
		cut = int(uint(cut) % uint(len(data)+1))
		weight := whole.weigh(data)
		if inPieces := max(pieces.weigh(data[:cut]), pieces.weigh(data[cut:])); inPieces != weight || weight < len(data) {
			t.Errorf("it weighs %d, and %d in pieces", weight, inPieces)
		}
		var elements []json.RawMessage
		if json.Unmarshal(data, &elements) == nil && weight < len(elements)*elementWeight {
			t.Errorf("%d elements weigh %d", len(elements), weight)
		}
		if json.Valid(data) && (len(whole.open) > 0 || whole.inString) {
			t.Error("the scale has lost its place")
		}
	})
}

func TestAnArchiveMayNotInflateWithoutBound(t *testing.T) {
	var sets []string
	for range 256 {
		sets = append(sets, uuid.NewString())
	}
	for _, c := range []struct {
		name, content string
		times         int
		want          error
	}{
		{"pod/export/.minio.sys/format.json", strings.Join(sets, `","`), 1, nil},
		{"pod/export/bucket/zeros/xl.meta", strings.Repeat("\x00", 1<<20), 1, nil},
		{"pod/export/.minio.sys/format.json", strings.Repeat(`"",`, 1<<20), 1, errTooLarge},
		{"pod/export/bucket/zeros/xl.meta", strings.Repeat("\x00", 1<<20), 65, errTooLarge},
	} {
		var data bytes.Buffer
		archive := zip.NewWriter(&data)
		entry, _ := archive.Create(c.name)
		for range c.times {
			_, _ = io.WriteString(entry, c.content)
		}
		_ = archive.Close()
		if _, err := openArchive(data.Bytes()); !errors.Is(err, c.want) {
			t.Errorf("%s of %d bytes: got %v", c.name, c.times*len(c.content), err)
		}
	}
}

// madmin's sleep is random, up to a second. Forty of them do not fit into the deadline.
func TestAFailureComesBackWithItsCause(t *testing.T) {
	starting := clientOfMock(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, `{"Code":"XMinioServerNotInitialized"}`)
	})
	hangsUp := clientOfMock(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for range 40 {
		if _, err := starting.Storage(ctx); !IsStarting(err) {
			t.Fatal("a server that starts:", err)
		}
		if _, err := hangsUp.Storage(ctx); err == nil || !strings.Contains(err.Error(), "end of the connection") {
			t.Fatal("a server that hangs up:", err)
		}
	}
	if starting.Reads(t.Context()) {
		t.Error("a health check took 503 for health")
	}
}
