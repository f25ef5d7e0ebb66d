package agent

import (
	"context"
	"net"
	"net/http"
	"strings"
	"time"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// answerOldWebhook stands in for minio/operator's sidecar. An adopted generation
// must keep the address at which that made buckets' Services, and MinIO creates
// and deletes no bucket unless it answers. The operator makes the Services.
func (a *agent) answerOldWebhook(ctx context.Context, gen protocol.Generation) {
	if a.answersWebhook || !strings.HasPrefix(gen.Getenv(names.EnvDNSWebhook), names.OldWebhookPrefix) {
		return
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", names.OldWebhookAddress)
	if err != nil {
		a.Log.Warn("cannot answer for bucket DNS", "error", err)
		return
	}
	a.answersWebhook = true
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
}
