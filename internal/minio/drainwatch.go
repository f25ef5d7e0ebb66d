package minio

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/minio/madmin-go/v3"
)

// WatchDrain calls moving for each step that the drain of a pool takes, until
// that returns false, or the context or the connection ends. Then it sends the cause.
//
// A drain moves MinIO's own files first. Until it has, it would put them back
// over any change of a user or a bucket, so it should not be stopped before
// pastSystem is true. No object of a client has been moved when that is first so.
func (c *Client) WatchDrain(ctx context.Context, pool int, moving func(pastSystem bool) (more bool)) <-chan error {
	ended := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithCancelCause(ctx)
		steps := drainSteps{suffix: fmt.Sprintf("(pool-id=%d)", pool)}
		// madmin blocks until each entry is taken, so the channel is read to its end.
		for entry := range c.admin.ServiceTrace(ctx, madmin.ServiceTraceOpts{Decommission: true}) {
			switch {
			case ctx.Err() != nil:
			case entry.Err != nil:
				cancel(fmt.Errorf("trace drains: %w", entry.Err))
			case !strings.HasSuffix(entry.Trace.FuncName, steps.suffix):
			case !moving(steps.pastSystem(entry.Trace)):
				cancel(nil)
			}
		}
		cancel(nil)
		ended <- context.Cause(ctx)
	}()
	return ended
}

type drainSteps struct {
	suffix string
	// systemFolders counts those that are done. MinIO moves two, and traces each under the name of their bucket.
	systemFolders int
}

func (s *drainSteps) pastSystem(step madmin.TraceInfo) bool {
	if step.Path == SystemBucket {
		s.systemFolders++
		return s.systemFolders%2 == 0
	}
	return !strings.HasPrefix(step.Path, SystemBucket+" ")
}

// uploadsInFlight matches a gauge, other than 0, of the requests that choose a pool when they begin and store an object there when they end.
var uploadsInFlight = regexp.MustCompile(`^minio_api_requests_inflight_total\{name="(PutObject|PutObjectExtract|PostPolicyBucket|CopyObject|CompleteMultipartUpload)".*\} [1-9]`)

// Uploading reports whether this server is receiving an object.
func (c *Client) Uploading(ctx context.Context) (bool, error) {
	root, err := c.Endpoint.Root.GetWithContext(nil)
	if err != nil {
		return false, err
	}
	claims := jwt.RegisteredClaims{Issuer: "prometheus", Subject: root.AccessKeyID, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS512, claims).SignedString([]byte(root.SecretAccessKey))
	if err != nil {
		return false, err
	}
	response, err := c.get(ctx, "/minio/metrics/v3/api/requests", http.Header{"Authorization": {"Bearer " + token}})
	if err != nil {
		return false, fmt.Errorf("read metrics: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("read metrics: %s", response.Status)
	}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if uploadsInFlight.Match(lines.Bytes()) {
			return true, nil
		}
	}
	return false, lines.Err()
}
