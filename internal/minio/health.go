package minio

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"lockstep.local/lockstep/internal/names"
)

const writeHealthPath, readHealthPath = "/minio/health/cluster", "/minio/health/cluster/read"

// Verify tells these apart from a want of quorum.
var (
	ErrLoadingBuckets = errors.New("it is still loading the settings of its buckets")
	ErrIAMOffline     = errors.New("it serves no user until its OpenID provider, LDAP server or plugin answers; its log says which")
)

// health asks directly, since madmin does not pass on the reason.
func (c *Client) health(ctx context.Context, path string) error {
	address := url.URL{Scheme: "http", Host: c.Endpoint.Address, Path: path}
	if c.Endpoint.Secure {
		address.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	response, err := c.Endpoint.Transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("ask for health: %w", err)
	}
	_ = response.Body.Close()
	switch reason := response.Header.Get(names.HealthReason); {
	case response.StatusCode == http.StatusOK:
		return nil
	case reason == names.LoadingBuckets:
		return ErrLoadingBuckets
	case reason == names.IAMOffline:
		return ErrIAMOffline
	}
	return errors.New("the cluster has no write quorum yet")
}

// WriteHealth returns nil if every erasure set has write quorum. A server that is loading its buckets or
// users takes writes already, but its health says nothing of quorum, so its view of the drives has to tell.
func (c *Client) WriteHealth(ctx context.Context) error {
	err := c.health(ctx, writeHealthPath)
	if !errors.Is(err, ErrLoadingBuckets) && !errors.Is(err, ErrIAMOffline) {
		return err
	}
	view, err := c.SeenDrives(ctx)
	if err != nil {
		return err
	}
	return view.lacksQuorum()
}

// Reads reports whether the server says that every erasure set has read quorum.
func (c *Client) Reads(ctx context.Context) bool { return c.health(ctx, readHealthPath) == nil }
