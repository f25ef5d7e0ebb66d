package launcher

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

	"lockstep.local/lockstep/internal/names"
)

const (
	readHealthPath = "/minio/health/cluster/read"
	// Releases from before March 2024 lack this path, and drain by themselves.
	requestMetricsPath = "/minio/metrics/v3/api/requests"
	inFlightMetric     = "minio_api_requests_inflight_total"
)

// localAPI calls one run of MinIO on loopback.
type localAPI struct {
	scheme string
	port   int
	env    environment
	client *http.Client
}

func newLocalAPI(cfg Config, start Start, env environment) *localAPI {
	api := &localAPI{scheme: "http", port: cfg.minioPort, env: env}
	if start.TLS {
		api.scheme = "https"
	}
	transport := &http.Transport{
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			config, err := LocalTLS(cfg.certsDir, start.Host)
			if err != nil {
				return nil, err
			}
			return (&tls.Dialer{Config: config}).DialContext(ctx, network, address)
		},
		IdleConnTimeout: 10 * time.Second,
	}
	api.client = &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return api
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func (a *localAPI) get(ctx context.Context, port int, path string, header http.Header) (*http.Response, error) {
	url := a.scheme + "://" + loopback(port) + "/" + strings.TrimPrefix(path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header, request.Host = header, header.Get("Host")
	}
	return a.client.Do(request)
}

func (a *localAPI) status(ctx context.Context, port int, path string, header http.Header) (int, error) {
	response, err := a.get(ctx, port, path, header)
	if err != nil {
		return 0, err
	}
	_ = response.Body.Close()
	return response.StatusCode, nil
}

// Busy returns a function that reports whether the pod's MinIO, which start
// describes, has S3 requests in flight.
func Busy(certsDir string, start Start) func(context.Context) bool {
	return newLocalAPI(Config{certsDir: certsDir, minioPort: names.MinIOPort}, start, mergeEnv(nil, start.Env)).busy
}

// busy reports whether MinIO says that it has S3 requests in flight.
func (a *localAPI) busy(ctx context.Context) bool {
	response, err := a.get(ctx, a.port, requestMetricsPath, http.Header{"Authorization": {"Bearer " + a.metricsToken()}})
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

// metricsToken is the JWT that "mc admin prometheus generate" would make.
func (a *localAPI) metricsToken() string {
	user, password := strings.TrimSpace(a.env["MINIO_ROOT_USER"]), strings.TrimSpace(a.env["MINIO_ROOT_PASSWORD"])
	if user == "" || password == "" {
		user, password = strings.TrimSpace(a.env["MINIO_ACCESS_KEY"]), strings.TrimSpace(a.env["MINIO_SECRET_KEY"])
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
