// Package scrape carries out spec.prometheusOperator: it gives a tenant
// ScrapeConfigs and a token of its own. Tenants share no object, and no
// Prometheus is edited, so none can disturb another's scraping.
package scrape

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/golang-jwt/jwt/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	group       = "monitoring.coreos.com"
	defaultPath = "/minio/v2/metrics/cluster"
	maxPaths    = 64
	tokenKey    = "token"
	caKey       = "ca.crt"
)

var configKind = schema.GroupVersionKind{Group: group, Version: "v1alpha1", Kind: "ScrapeConfig"}

// Config is the part of the Prometheus operator's ScrapeConfig that we write.
type Config struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

// Spec is one scrape job.
type Spec struct {
	StaticConfigs []Targets           `json:"staticConfigs"`
	Scheme        string              `json:"scheme"`
	MetricsPath   string              `json:"metricsPath"`
	Params        map[string][]string `json:"params,omitempty"`
	Authorization Authorization       `json:"authorization"`
	TLSConfig     *TLS                `json:"tlsConfig,omitempty"`
}

// Targets are addresses, and the labels of their series.
type Targets struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// Authorization names a bearer token.
type Authorization struct {
	Credentials corev1.SecretKeySelector `json:"credentials"`
}

// TLS says whom to trust, and which name to expect.
type TLS struct {
	CA         CA     `json:"ca"`
	ServerName string `json:"serverName"`
}

// CA names trusted certificates.
type CA struct {
	Secret corev1.SecretKeySelector `json:"secret"`
}

// SecretName is that of the Secret with the tenant's token and CAs.
func SecretName(t *v2.Tenant) string { return t.Name + "-lockstep-prometheus" }

func (k Keeper) meta(name string) metav1.ObjectMeta {
	meta := render.Meta(k.Tenant, name)
	labels := map[string]string{}
	maps.Copy(labels, k.Labels)
	maps.Copy(labels, meta.Labels)
	meta.Labels = labels
	return meta
}

// configs has a job for each path, under minio/operator's names, so that series carry on.
func (k Keeper) configs(gen protocol.Content) ([]Config, error) {
	t, paths := k.Tenant, k.Tenant.Spec.PrometheusOperatorScrapeMetricsPaths
	if len(paths) == 0 {
		paths = []string{defaultPath}
	}
	if len(paths) > maxPaths {
		return nil, status.Stall(status.InvalidSpec, fmt.Sprintf("spec.prometheusOperatorScrapeMetricsPaths has %d entries; the limit is %d", len(paths), maxPaths))
	}
	fromSecret := func(key string) corev1.SecretKeySelector {
		return corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: SecretName(t)}, Key: key}
	}
	host := t.MinIOServiceName() + "." + t.Namespace + ".svc." + k.ClusterDomain
	spec, port := Spec{Scheme: "HTTP", Authorization: Authorization{fromSecret(tokenKey)}}, ":80"
	if gen.TLS {
		// The user's certificate need not name the Service, but every pod's name is proven to verify.
		spec.Scheme, port, spec.TLSConfig = "HTTPS", ":443", &TLS{CA: CA{fromSecret(caKey)}, ServerName: k.podHost(gen)}
	}
	var configs []Config
	for i, path := range paths {
		address, err := url.ParseRequestURI(strings.TrimSpace(path))
		if err != nil || address.Scheme != "" || !strings.HasPrefix(address.Path, "/minio/") {
			return nil, status.Stall(status.InvalidSpec, fmt.Sprintf("spec.prometheusOperatorScrapeMetricsPaths[%d] is not a path below /minio/, such as %s", i, defaultPath))
		}
		job := t.Name + "-minio-job-" + strconv.Itoa(i)
		spec.MetricsPath, spec.Params = address.Path, address.Query()
		spec.StaticConfigs = []Targets{{Targets: []string{host + port}, Labels: map[string]string{"job": job, "namespace": t.Namespace, "tenant": t.Name}}}
		configs = append(configs, Config{
			TypeMeta:   metav1.TypeMeta{APIVersion: configKind.GroupVersion().String(), Kind: configKind.Kind},
			ObjectMeta: k.meta(job), Spec: spec,
		})
	}
	return configs, nil
}

// secret is the same until the root credentials or the CAs change.
func (k Keeper) secret(gen protocol.Content) (*corev1.Secret, error) {
	user, password := gen.RootCredentials()
	claims := jwt.RegisteredClaims{Issuer: "prometheus", Subject: user, ExpiresAt: jwt.NewNumericDate(k.Tenant.CreationTimestamp.AddDate(100, 0, 0))}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS512, claims).SignedString([]byte(password))
	secret := &corev1.Secret{ObjectMeta: render.Meta(k.Tenant, SecretName(k.Tenant)), Data: map[string][]byte{tokenKey: []byte(token)}}
	if gen.TLS {
		var cas [][]byte
		for _, file := range gen.CAs {
			cas = append(cas, file.Data)
		}
		secret.Data[caKey] = bytes.Join(slices.CompactFunc(cas, bytes.Equal), nil)
	}
	return secret, err
}
