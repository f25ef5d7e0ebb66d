package heal

import (
	"context"
	"crypto/rand"
	"iter"
	"log/slog"
	"strings"
	"sync"
	"time"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/catchup"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

const (
	// progressInterval paces the writes that only tell how far the work is.
	progressInterval = 5 * time.Second
	firstRetry       = 200 * time.Millisecond
	longestRetry     = 10 * time.Second
)

// API is the agent's own pod on the API server.
type API interface {
	WatchAnnotations(ctx context.Context, deliver func(map[string]string)) error
	SetAnnotation(ctx context.Context, name, value string) error
}

// Drives is the pod's own drives; see drives.Client.
type Drives interface {
	Changed(ctx context.Context, drive int, since time.Time, unaudited bool, visit func(drives.Object) error) error
	Read(ctx context.Context, drive int, objects []drives.Object, visit func(drives.Copy)) error
	SetAside(ctx context.Context, drive int, outdated []drives.Outdated) error
	Discard(ctx context.Context, drive int, superseded []drives.Superseded) error
	LastWrite(ctx context.Context, drive int) (time.Time, error)
}

// Admin is the pod's own MinIO.
type Admin interface {
	SkipsHealing(ctx context.Context, pool int) (bool, error)
	StartHeal(ctx context.Context, target minio.HealTarget) (minio.HealRun, error)
	PollHeal(ctx context.Context, run minio.HealRun) (minio.HealRun, error)
	StopHeal(ctx context.Context, target minio.HealTarget) error
	WatchHeals(ctx context.Context, pod string, healed func(minio.Healed)) error
	ListenForUploads(ctx context.Context) (iter.Seq[minio.Write], error)
	Stat(ctx context.Context, bucket, key string, version minio.Version) error
	Copies(ctx context.Context, set minio.Set, bucket, folder string) (map[int][]byte, error)
}

// Server is one run of the pod's MinIO.
type Server struct {
	Pools protocol.Pools
	Dial  func() (Admin, error)
}

// Config is a Healer's place in the world.
type Config struct {
	Pod    string
	API    API
	Drives Drives
	// Send tries once to reach a peer's Receive, and reports whether it knows where that is.
	Send func(pod string, message []byte) bool
	Log  *slog.Logger
}

// Healer answers the operator's requests, and its peers' questions. It is safe for concurrent use.
type Healer struct {
	Config
	peers *peers
	// changed is signalled when the status should be written at once.
	changed chan struct{}
	// news is signalled when the server or the request is another.
	news chan struct{}

	mu      sync.Mutex
	server  Server
	request catchup.Request
	status  catchup.Status
	cancel  context.CancelFunc
}

// New returns a Healer that does nothing until Run.
func New(cfg Config) *Healer {
	return &Healer{
		Config: cfg, peers: newPeers(cfg), changed: make(chan struct{}, 1), news: make(chan struct{}, 1),
		status: catchup.Status{Version: catchup.Version}, cancel: func() {},
	}
}

// Started tells that the pod's MinIO has started, and takes writes. It does not block.
func (h *Healer) Started(server Server) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cancel()
	h.server, h.status = server, catchup.Status{Version: catchup.Version, Start: strings.ToLower(rand.Text()[:8])}
	signal(h.changed)
}

// Receive takes a message from a peer's Healer. It does not block.
func (h *Healer) Receive(ctx context.Context, message []byte) { h.peers.receive(ctx, message) }

// Run works until ctx ends.
func (h *Healer) Run(ctx context.Context) {
	go h.watch(ctx)
	go h.report(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.news:
			h.work(ctx)
		}
	}
}

func (h *Healer) requestID() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.request.ID
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (h *Healer) watch(ctx context.Context) {
	for delay := firstRetry; ; delay = min(2*delay, longestRetry) {
		err := h.API.WatchAnnotations(ctx, func(annotations map[string]string) {
			delay = firstRetry
			if request, found := catchup.RequestOf(annotations); found {
				h.take(request)
			}
		})
		h.Log.Debug("the watch of the pod has ended", "error", err)
		if sleep(ctx, delay) != nil {
			return
		}
	}
}

func (h *Healer) take(request catchup.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if request.Start == "" || request.Start != h.status.Start || request.ID == h.status.ID {
		return
	}
	// A request cannot come from the future. If it seems to, this node's clock is behind, and so are its files.
	if ahead := time.Until(request.Issued); ahead > 0 && !request.Since.IsZero() {
		request.Since = request.Since.Add(-ahead)
	}
	h.cancel()
	h.request, h.status = request, catchup.Status{Version: catchup.Version, Start: request.Start, ID: request.ID}
	signal(h.news)
}

// work carries out the latest request, until it is done or void.
func (h *Healer) work(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h.mu.Lock()
	j := &job{Config: h.Config, peers: h.peers, server: h.server, request: h.request, status: h.status, began: time.Now()}
	h.cancel = cancel
	h.mu.Unlock()
	if j.status.ID != j.request.ID || j.status.Done {
		return
	}
	j.show = func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if ctx.Err() == nil {
			h.status = j.status
		}
	}
	if j.run(ctx) == nil {
		h.Log.Info("caught up on recent writes", "checked", j.status.Checked, "healed", j.status.Healed, "failed", j.status.Failed, "took", time.Since(j.began))
		signal(h.changed)
	}
}

// report writes the status only when it has changed, so an idle agent writes nothing.
func (h *Healer) report(ctx context.Context) {
	for written := ""; ctx.Err() == nil; {
		h.mu.Lock()
		text := catchup.Encode(h.status)
		h.mu.Unlock()
		again := progressInterval
		if text != written {
			written = text
			if err := h.API.SetAnnotation(ctx, catchup.StatusAnnotation, text); err != nil {
				h.Log.Debug("cannot report on the catch-up", "error", err)
				written, again = "", protocol.RetryInterval
			}
		}
		select {
		case <-ctx.Done():
		case <-h.changed:
		case <-time.After(again):
		}
	}
}
