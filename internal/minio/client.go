package minio

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"lockstep.local/lockstep/protocol"
)

const (
	dialTimeout = 3 * time.Second
	// localIdleTimeout spans the gaps between the calls that follow a start, when handshakes would lengthen the pause.
	localIdleTimeout = time.Second
)

// madmin would otherwise repeat a call for minutes, and could land it long
// after its caller has moved on.
var disableRetries = sync.OnceFunc(func() { madmin.MaxRetry = 1 })

// Client talks to one server, with the root credentials of the generation that
// it runs. Give each call a deadline. Whoever runs a
// tenant decides what its servers answer, so every reply is bounded.
type Client struct {
	admin    *madmin.AdminClient
	pools    protocol.Pools
	Endpoint Endpoint

	knownRegion atomic.Pointer[string]
}

// Endpoint is how a Client reaches its server, for calls that it does not make itself.
type Endpoint struct {
	Address   string
	Secure    bool
	Transport http.RoundTripper
	Root      *credentials.Credentials
}

// NewClient returns a client of the server at address (host:port). With TLS,
// that server must show a certificate for serverName that gen's own
// certificates or the system's roots vouch for.
func NewClient(address, serverName string, gen protocol.Content) (*Client, error) {
	// What follows the pod's name is the same for all servers of a tenant, and for no others.
	_, tenant, _ := strings.Cut(serverName, ".")
	if !gen.TLS {
		return newClient(address, tenant, nil, nil, gen)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's roots: %w", err)
	}
	for _, file := range slices.Concat(gen.CAs, gen.Leaves) {
		if path.Base(file.Path) != "private.key" {
			roots.AppendCertsFromPEM(file.Data)
		}
	}
	return newClient(address, tenant, nil, &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, ServerName: serverName}, gen)
}

// NewClientWithTLS is NewClient for a caller that verifies the server its own way. from is nil unless
// the server is in the caller's pod. Only then is a connection kept open, as no restart waits for one from there.
func NewClientWithTLS(address string, from net.Addr, config *tls.Config, gen protocol.Content) (*Client, error) {
	return newClient(address, "", from, config, gen)
}

func newClient(address, tenant string, from net.Addr, config *tls.Config, gen protocol.Content) (*Client, error) {
	disableRetries()
	transport := bounded{tenant: tenant, next: &http.Transport{
		DialContext:            (&net.Dialer{Timeout: dialTimeout, LocalAddr: from}).DialContext,
		TLSClientConfig:        config,
		DisableKeepAlives:      from == nil,
		IdleConnTimeout:        localIdleTimeout,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaders,
	}}
	user, password := gen.RootCredentials()
	root := credentials.NewStaticV4(user, password, "")
	admin, err := madmin.NewWithOptions(address, &madmin.Options{Creds: root, Secure: gen.TLS, Transport: transport})
	if err != nil {
		return nil, fmt.Errorf("client of %s: %w", address, err)
	}
	return &Client{admin: admin, pools: gen.Pools, Endpoint: Endpoint{address, gen.TLS, transport, root}}, nil
}

// ErrLockedOut is one answer of which IsLockedOut is true.
var ErrLockedOut error = madmin.ErrorResponse{Code: "AccessDenied"}

// IsLockedOut reports that MinIO keeps root from the admin API, as it does with
// MINIO_API_ROOT_ACCESS=off or an authorization plugin that says no.
func IsLockedOut(err error) bool {
	return adminCode(err) == "AccessDenied" || adminCode(err) == "InvalidAccessKeyId"
}

// adminCode is the code of MinIO's refusal, or "" for any other error.
func adminCode(err error) string {
	response, _ := errors.AsType[madmin.ErrorResponse](err)
	return response.Code
}
