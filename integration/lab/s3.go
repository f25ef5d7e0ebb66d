//go:build integration

package lab

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/load"
	lockstepminio "lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// Service, in place of a pod's name, stands for the tenant's S3 Service.
const Service = ""

// PublicMetrics is a setting that shows from outside: see MetricsAnswer.
const PublicMetrics = "MINIO_PROMETHEUS_AUTH_TYPE=public"

func (tn *Tenant) podHost(pod string) string {
	return names.PodHost(pod, tn.Name, tn.Namespace, clusterDomain)
}

// endpoint follows the live spec. With TLS it trusts the cluster's CA and the
// certificates in the namespace's Secrets, and checks the name.
func (tn *Tenant) endpoint(pod string) (*url.URL, *tls.Config) {
	tn.T.Helper()
	tenant := tn.Get()
	address := &url.URL{Scheme: "http", Host: fmt.Sprintf("%s:%d", tn.podHost(pod), names.MinIOPort)}
	if pod == Service {
		address.Host = tenant.MinIOServiceName() + "." + tn.Namespace + ".svc." + clusterDomain
	}
	if !tenant.TLS() {
		return address, nil
	}
	address.Scheme = "https"
	roots := x509.NewCertPool()
	ca, err := os.ReadFile(labPath("ca.crt"))
	Must(tn.T, err)
	roots.AppendCertsFromPEM(ca)
	var secrets corev1.SecretList
	Must(tn.T, Client.List(context.Background(), &secrets, client.InNamespace(tn.Namespace)))
	for _, secret := range secrets.Items {
		for key, data := range secret.Data {
			if strings.HasSuffix(key, ".crt") {
				roots.AppendCertsFromPEM(data)
			}
		}
	}
	return address, &tls.Config{RootCAs: roots}
}

func transport(config *tls.Config) *http.Transport {
	return &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
}

// Fetch makes one anonymous GET request.
func Fetch(address string, config *tls.Config) (status int, body string, err error) {
	response, err := (&http.Client{Transport: transport(config), Timeout: load.Timeout}).Get(address)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

// Fetch asks the MinIO of a pod, or the Service, for a path.
func (tn *Tenant) Fetch(pod, path string) (status int, body string, err error) {
	tn.T.Helper()
	address, config := tn.endpoint(pod)
	return Fetch(address.String()+path, config)
}

// AgentMetrics returns what a pod's agent tells Prometheus.
func (tn *Tenant) AgentMetrics(pod string) (string, error) {
	status, body, err := Fetch(fmt.Sprintf("http://%s:%d/metrics", tn.podHost(pod), names.MetricsPort), nil)
	if err != nil {
		return "", err
	}
	return body, Equal("status", status, http.StatusOK)
}

// MetricsAnswer checks what the given pods, or else all, answer to a request for
// metrics without a token: 200 under PublicMetrics, and otherwise 403.
func (tn *Tenant) MetricsAnswer(want int, pods ...string) error {
	tn.T.Helper()
	if len(pods) == 0 {
		pods = tn.PodNames()
	}
	if len(pods) == 0 {
		return errors.New("the tenant has no pods")
	}
	for _, pod := range pods {
		status, _, err := tn.Fetch(pod, "/minio/metrics/v3/system/process")
		if err = errors.Join(err, Equal(pod+" answers a request for metrics", status, want)); err != nil {
			return err
		}
	}
	return nil
}

// S3 returns a client of a pod, or the Service, that never retries.
func (tn *Tenant) S3(pod string) *minio.Client {
	tn.T.Helper()
	return tn.s3(pod, load.Fresh)
}

func (tn *Tenant) s3(pod string, habit load.Habit) *minio.Client {
	tn.T.Helper()
	address, config := tn.endpoint(pod)
	s3, err := habit.NewClient(address.Host, tn.User, tn.Password, config)
	Must(tn.T, err)
	return s3
}

// S3Via is S3 of a pod by its address. Under bucket DNS, MinIO would take the pod's name for a bucket's.
func (tn *Tenant) S3Via(pod string) *minio.Client {
	tn.T.Helper()
	_, config := tn.endpoint(pod)
	if config != nil {
		config.ServerName = tn.podHost(pod)
	}
	s3, err := load.NewClient(net.JoinHostPort(tn.Pod(pod).Status.PodIP, strconv.Itoa(names.MinIOPort)), tn.User, tn.Password, config)
	Must(tn.T, err)
	return s3
}

// Admin returns a client of the admin API of a pod, or the Service.
func (tn *Tenant) Admin(pod string) *madmin.AdminClient {
	tn.T.Helper()
	address, config := tn.endpoint(pod)
	admin, err := madmin.NewWithOptions(address.Host, &madmin.Options{
		Creds: credentials.NewStaticV4(tn.User, tn.Password, ""), Secure: config != nil, Transport: transport(config),
	})
	Must(tn.T, err)
	return admin
}

// MC runs mc, in which the alias "lab" is the tenant's Service.
func (tn *Tenant) MC(args ...string) string {
	tn.T.Helper()
	address, _ := tn.endpoint(Service)
	alias := fmt.Sprintf("MC_HOST_lab=%s://%s:%s@%s", address.Scheme, tn.User, tn.Password, address.Host)
	return Run(tn.T, "env", append([]string{alias, "mc", "--insecure", "--json", "--config-dir", tn.T.TempDir()}, args...)...)
}

// waitForService is needed because kube-proxy learns of ready pods a moment after the API server.
func (tn *Tenant) waitForService() {
	tn.T.Helper()
	Eventually(tn.T, "the Service has an endpoint", func() error {
		address, config := tn.endpoint(Service)
		port := "80"
		if config != nil {
			port = "443"
		}
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(address.Host, port), time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// WaitAllDrivesSeen waits until each server is itself connected to every drive.
// MinIO's health checks pass earlier, while it may still deny having an object.
func (tn *Tenant) WaitAllDrivesSeen() {
	tn.T.Helper()
	for _, pod := range tn.Record().Committed.Pools.Members() {
		Eventually(tn.T, pod+" sees every drive", func() error { return tn.SeesAllDrives(pod) })
	}
}

// SeesAllDrives asks one server, once.
func (tn *Tenant) SeesAllDrives(pod string) error {
	drives := 0
	for _, pool := range tn.Record().Committed.Pools {
		drives += pool.Servers * pool.Drives
	}
	return tn.SeesDrives(pod, drives)
}

// SeesDrives needs no record, so it also serves for a tenant that is not adopted.
func (tn *Tenant) SeesDrives(pod string, drives int) error {
	root := []protocol.Var{{Name: "MINIO_ROOT_USER", Value: tn.User}, {Name: "MINIO_ROOT_PASSWORD", Value: tn.Password}}
	address, config := tn.endpoint(pod)
	server, err := lockstepminio.NewClientWithTLS(address.Host, nil, config, protocol.Content{Env: root, TLS: config != nil})
	Must(tn.T, err)
	ctx, cancel := context.WithTimeout(context.Background(), load.Timeout)
	defer cancel()
	view, err := server.SeenDrives(ctx)
	return errors.Join(err, Equal(pod+": drives seen", view.Seen, drives))
}

// URL is that of the tenant's Service.
func (tn *Tenant) URL() string {
	tn.T.Helper()
	address, _ := tn.endpoint(Service)
	return address.String()
}
