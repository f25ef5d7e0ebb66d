// Package local calls the pod's own MinIO, for the launcher and the agent.
package local

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/sha512"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/internal/names"
)

const (
	// Releases from before March 2024 lack this path, and wait for their requests by themselves.
	requestMetricsPath = "/minio/metrics/v3/api/requests"
	inFlightMetric     = "minio_api_requests_inflight_total"
)

// API calls one run of MinIO on loopback.
type API struct {
	scheme string
	Port   int
	env    []string
	client *http.Client
}

// New is for the MinIO that start describes. Of two entries in env, which has its credentials, the later counts.
func New(port int, certsDir string, start control.Start, env []string) *API {
	api := &API{scheme: "http", Port: port, env: env}
	if start.TLS {
		api.scheme = "https"
	}
	dialer := &net.Dialer{LocalAddr: Source()}
	transport := &http.Transport{
		DialContext: dialer.DialContext,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			config, err := TLS(certsDir, start.Host)
			if err != nil {
				return nil, err
			}
			return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, network, address)
		},
		IdleConnTimeout: 10 * time.Second,
	}
	api.client = &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return api
}

// Source is where the launcher's and the agent's calls to MinIO come from.
func Source() net.Addr { return &net.TCPAddr{IP: net.ParseIP(names.OwnAddress)} }

// Address is a port on loopback.
func Address(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func (a *API) get(ctx context.Context, port int, path string, header http.Header) (*http.Response, error) {
	url := a.scheme + "://" + Address(port) + "/" + strings.TrimPrefix(path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header, request.Host = header, header.Get("Host")
	}
	return a.client.Do(request)
}

// Status returns the HTTP status of a GET.
func (a *API) Status(ctx context.Context, port int, path string, header http.Header) (int, error) {
	response, err := a.get(ctx, port, path, header)
	if err != nil {
		return 0, err
	}
	_ = response.Body.Close()
	return response.StatusCode, nil
}

// Health is MinIO's answer to a health check.
type Health struct {
	Status int
	// Reason is such as names.LoadingBuckets.
	Reason string
}

// Health makes the check at path.
func (a *API) Health(ctx context.Context, path string) (Health, error) {
	response, err := a.get(ctx, a.Port, path, nil)
	if err != nil {
		return Health{}, err
	}
	_ = response.Body.Close()
	return Health{response.StatusCode, response.Header.Get(names.HealthReason)}, nil
}

// Busy reports whether MinIO says that it has S3 requests in flight.
func (a *API) Busy(ctx context.Context) bool {
	response, err := a.get(ctx, a.Port, requestMetricsPath, http.Header{"Authorization": {"Bearer " + a.metricsToken()}})
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		line := lines.Text()
		// A listener for notifications never finishes.
		if strings.HasPrefix(line, inFlightMetric) && !strings.HasSuffix(line, " 0") && !strings.Contains(line, `name="Listen`) {
			return true
		}
	}
	return false
}

func (a *API) getenv(name string) (value string) {
	for _, entry := range a.env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = strings.TrimSpace(rest)
		}
	}
	return value
}

// metricsToken is the JWT that "mc admin prometheus generate" would make.
func (a *API) metricsToken() string {
	user, password := a.getenv("MINIO_ROOT_USER"), a.getenv("MINIO_ROOT_PASSWORD")
	if user == "" || password == "" {
		user, password = a.getenv("MINIO_ACCESS_KEY"), a.getenv("MINIO_SECRET_KEY")
	}
	claims, _ := json.Marshal(struct {
		Issuer  string `json:"iss"`
		Subject string `json:"sub"`
		Expires int64  `json:"exp"`
	}{"prometheus", user, time.Now().Add(time.Minute).Unix()})
	encode := base64.RawURLEncoding.EncodeToString
	token := encode([]byte(`{"alg":"HS512","typ":"JWT"}`)) + "." + encode(claims)
	mac := hmac.New(sha512.New, []byte(password))
	mac.Write([]byte(token))
	return token + "." + encode(mac.Sum(nil))
}
