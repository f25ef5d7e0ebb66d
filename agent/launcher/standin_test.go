package launcher

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"lockstep.local/lockstep/internal/names"
)

// A test steers its stand-in by making these files in the directory standInDir names.
const (
	standInDir = "STAND_IN_DIR"

	waitsForPeers  = "waits-for-peers"
	hangs          = "hangs"
	failsProbe     = "fails-probe"
	hasRequests    = "has-requests"
	ignoresTerm    = "ignores-term"
	startsSlowly   = "starts-slowly"
	loadsSlowly    = "loads-slowly"
	ignoresEnvFile = "ignores-env-file"
	loadsBuckets   = "loads-buckets"
	answersSlowly  = "answers-slowly"
	countsSlowly   = "counts-slowly"
)

const tcpUserTimeout, userTimeout = 18, 600_000

type connKey struct{}

// standInReport is what the stand-in writes to the file "report" when it starts.
type standInReport struct {
	PID  int
	Args []string
	Env  []string
}

// standIn behaves as MinIO does where the launcher can tell.
func standIn() {
	dir := os.Getenv(standInDir)
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	note := func(name string, data []byte) {
		path := filepath.Join(dir, name)
		_ = os.WriteFile(path+".new", data, 0o600)
		_ = os.Rename(path+".new", path)
	}
	if path := os.Getenv(envFileVariable); path != "" && !has(ignoresEnvFile) {
		for has(loadsSlowly) {
			time.Sleep(time.Millisecond)
		}
		note("loaded", fmt.Append(nil, os.Getpid()))
		for line := range strings.Lines(string(must(os.ReadFile(path)))) {
			if name, value, found := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "="); found {
				_ = os.Setenv(name, value[1:len(value)-1])
			}
		}
	}
	if last := os.Getenv("LAST_WORDS"); last != "" {
		fmt.Fprintln(os.Stderr, last)
		os.Exit(3)
	}
	var loopback atomic.Pointer[net.TCPListener]
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGCONT)
	go func() {
		for sig := range signals {
			note(sig.String(), nil)
			if sig == syscall.SIGTERM && !has(ignoresTerm) {
				if listener := loopback.Load(); listener != nil {
					_ = listener.Close()
				}
				os.Exit(0)
			}
		}
	}()
	report, _ := json.Marshal(standInReport{PID: os.Getpid(), Args: os.Args[1:], Env: os.Environ()})
	note("report", report)

	if words := os.Getenv("COMPLAINT"); words != "" {
		fmt.Println("API: SYSTEM.config\nError:", words)
	}
	address := os.Args[slices.Index(os.Args, "--address")+1]
	listen := func(address string) net.Listener {
		config := net.ListenConfig{Control: func(network, address string, raw syscall.RawConn) error {
			_ = onSocket(raw, func(fd int) error { return syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, tcpUserTimeout, userTimeout) })
			return sharePort(network, address, raw)
		}}
		return must(config.Listen(context.Background(), "tcp", address))
	}
	_ = must(new(net.ListenConfig).Listen(context.Background(), "tcp", address)).Close()
	for has(startsSlowly) {
		time.Sleep(time.Millisecond)
	}
	server := http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for has(hangs) {
			note("hanging-"+filepath.Base(r.URL.Path), nil)
			time.Sleep(time.Millisecond)
		}
		switch {
		case strings.HasPrefix(r.URL.Path, writeHealthPath) && has(loadsBuckets):
			note("loading", nil)
			w.Header().Set(names.HealthReason, names.LoadingBuckets)
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/who":
			if r.URL.RawQuery == "download" {
				// The server then spoke last, as on a connection that is idle.
				_ = http.NewResponseController(w).Flush()
			}
			for has(answersSlowly) {
				note("answering", nil)
				time.Sleep(time.Millisecond)
			}
			host, _, _ := net.SplitHostPort(r.RemoteAddr)
			_, _ = fmt.Fprint(w, os.Getpid(), " ", host)
		case r.URL.Path == "/dial":
			conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", r.URL.RawQuery+address)
			if _, _ = fmt.Fprint(w, err); err == nil {
				_ = conn.Close()
			}
		case r.URL.Path == "/greet":
			// Like MinIO, it waits for its peer's answer with no deadline.
			conn := must(new(net.Dialer).DialContext(r.Context(), "tcp", peerAddress+address))
			_, _ = conn.Write(make([]byte, must(strconv.Atoi(r.URL.RawQuery))))
			_, _ = io.Copy(w, conn)
		case r.URL.Path == "/timeout":
			_ = onSocket(must(r.Context().Value(connKey{}).(*net.TCPConn).SyscallConn()), func(fd int) error {
				_, err := fmt.Fprint(w, must(syscall.GetsockoptInt(fd, syscall.IPPROTO_TCP, tcpUserTimeout)))
				return err
			})
		case strings.HasPrefix(r.URL.Path, writeHealthPath) && has(waitsForPeers):
			note("refused", nil)
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.HasPrefix(r.URL.Path, writeHealthPath):
			note("healthy", nil)
		case r.URL.Path == "/restart":
			panic(syscall.Exec(os.Args[0], os.Args, os.Environ()))
		case r.URL.Path == "/user" && (has(failsProbe) || r.Header.Get("X-Probe") != "yes"):
			w.WriteHeader(http.StatusInternalServerError)
		case r.URL.Path == "/minio/metrics/v3/api/requests" && strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "):
			_, _ = fmt.Fprintln(w, `minio_api_requests_inflight_total{name="ListenNotification",type="s3"} 1`)
			if has(hasRequests) {
				_, _ = fmt.Fprintln(w, `minio_api_requests_inflight_total{name="PutObject",type="s3"} 10`)
				note("asked", nil)
			}
			for has(countsSlowly) {
				note("counted", nil)
				time.Sleep(time.Millisecond)
			}
		}
	})}
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	if strings.HasPrefix(address, ":") {
		loopback.Store(listen("127.0.0.1" + address).(*net.TCPListener))
		go func() { _ = server.Serve(loopback.Load()) }()
	}
	panic(server.Serve(listen(address)))
}
