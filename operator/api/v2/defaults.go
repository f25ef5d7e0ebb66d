package v2

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
)

// DefaultImage is the release of minio/operator's last default, which Docker Hub no longer serves.
// A tenant that names no image keeps the one with which it began.
const DefaultImage = "quay.io/minio/minio:RELEASE.2025-04-08T15-41-24Z"

// Ports of a MinIO server, besides the S3 port.
const (
	ConsolePort    = 9090
	ConsoleTLSPort = 9443
	SFTPPort       = 8022
)

// NamedPools returns the pools in the order of the spec, each with its name.
func (t *Tenant) NamedPools() []Pool {
	pools := slices.Clone(t.Spec.Pools)
	for i := range pools {
		if pools[i].Name == "" {
			pools[i].Name = "ss-" + strconv.Itoa(i)
		}
	}
	return pools
}

// AutoCert reports whether the tenant gets an automatic certificate.
func (t *Tenant) AutoCert() bool { return ptr.Deref(t.Spec.RequestAutoCert, true) }

// TLS reports whether the spec asks for TLS. What runs is in the committed generation.
func (t *Tenant) TLS() bool { return t.AutoCert() || len(t.Spec.ExternalCertSecret) > 0 }

// SFTP reports whether the spec asks for SFTP.
func (t *Tenant) SFTP() bool {
	return t.Spec.Features != nil && ptr.Deref(t.Spec.Features.EnableSFTP, false)
}

// BucketDNS reports whether the spec asks for a Service per bucket, in either spelling.
func (t *Tenant) BucketDNS() bool {
	return (t.Spec.Features != nil && t.Spec.Features.BucketDNS) || (t.Spec.S3 != nil && t.Spec.S3.BucketDNS)
}

// WantsPrometheusOperator reports whether prometheusOperator is true or an object.
func (t *Tenant) WantsPrometheusOperator() bool {
	return t.Spec.PrometheusOperator != nil && string(t.Spec.PrometheusOperator.Raw) != "false"
}

// ManualRestart reports whether a change waits for lockstep/approve.
func (t *Tenant) ManualRestart() bool {
	return t.Spec.Restart != nil && t.Spec.Restart.Policy == RestartManual
}

// Windows returns those that are in effect.
func (t *Tenant) Windows() []Window {
	if t.Spec.Restart == nil || t.ManualRestart() {
		return nil
	}
	return t.Spec.Restart.Windows
}

// Approval is the ID that lockstep/approve names.
func (t *Tenant) Approval() string { return strings.TrimSpace(t.Annotations[ApproveAnnotation]) }

// OwnAnnotations returns those by which the owner steers Lockstep, or nil.
func (t *Tenant) OwnAnnotations() (own map[string]string) {
	for key, value := range t.Annotations {
		if strings.HasPrefix(key, "lockstep/") {
			if own == nil {
				own = map[string]string{}
			}
			own[key] = value
		}
	}
	return own
}

// Paused reports whether lockstep/paused holds every restart.
func (t *Tenant) Paused() bool { return t.Annotations[PausedAnnotation] == "true" }

// WantsDisruptionBudget reports whether evictions are to follow quorum.
func (t *Tenant) WantsDisruptionBudget() bool {
	return t.Spec.DisruptionBudget == nil || ptr.Deref(t.Spec.DisruptionBudget.Enabled, true)
}

// MinIOService returns the options of the S3 Service.
func (t *Tenant) MinIOService() Service {
	return ptr.Deref(ptr.Deref(t.Spec.Services, Services{}).MinIO, Service{})
}

// ConsoleService returns the options of the console's Service.
func (t *Tenant) ConsoleService() Service {
	return ptr.Deref(ptr.Deref(t.Spec.Services, Services{}).Console, Service{})
}
