// Command agent is the sidecar of a MinIO pod.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"k8s.io/client-go/rest"

	"lockstep.local/lockstep/agent"
	"lockstep.local/lockstep/agent/footprint"
	"lockstep.local/lockstep/agent/kube"
	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/agent/metrics"
	"lockstep.local/lockstep/agent/stage"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/version"
)

func main() {
	footprint.Keep()
	// Each processor of a large node would add its own caches and threads.
	runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0)))
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	log.Info("starting", "version", version.Version)
	if err := run(log); err != nil {
		log.Error(err.Error())
		os.Exit(1)
	}
}

func run(log *slog.Logger) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	ip, err := netip.ParseAddr(os.Getenv(names.EnvPodIP))
	if err != nil {
		return fmt.Errorf("%s: %w", names.EnvPodIP, err)
	}
	id := kube.Identity{
		Namespace: os.Getenv(names.EnvNamespace), Tenant: os.Getenv(names.EnvTenant),
		Pod: os.Getenv(names.EnvPod), PodUID: os.Getenv(names.EnvPodUID),
	}
	m := metrics.New()
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	api, err := kube.New(config, id, func(method string) { m.APIRequests.WithLabelValues(method).Inc() })
	if err != nil {
		return err
	}
	go serveMetrics(m, log)
	return agent.Run(ctx, agent.Config{
		Identity:         id,
		ClusterDomain:    os.Getenv(names.EnvClusterDomain),
		Gossip:           netip.AddrPortFrom(ip, names.GossipPort),
		GossipEverywhere: true,
		SecretDir:        names.SecretDir,
		Dirs:             stage.Dirs{State: names.StateDir, Config: names.ConfigDir, Certs: names.CertsDir},
		Socket:           control.Socket,
		MinIO:            local.Address(names.MinIOPort),
		Lookup:           lookup,
		Override:         overrides(),
		API:              api,
		Metrics:          m,
		Log:              log,
	})
}

func lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	// The final dot skips the pod's search list.
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host+".")
}

// overrides listens for SIGUSR1: with the API server down, a signal on the node
// is the only way left to reach an agent.
func overrides() <-chan struct{} {
	signals, orders := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		for range signals {
			orders <- struct{}{}
		}
	}()
	return orders
}

// serveMetrics only logs its failure: the barrier matters more.
func serveMetrics(m *metrics.Metrics, log *slog.Logger) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", m.Handler())
	server := &http.Server{Addr: ":" + strconv.Itoa(names.MetricsPort), Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	log.Error("cannot serve metrics", "error", server.ListenAndServe())
}
