package v2

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// What minio/operator chose for KES. Existing key servers depend on each.
const (
	KESLabel          = "v1.min.io/kes"
	KESPort           = 7373
	DockerHubKESImage = "minio/kes:2025-03-12T09-35-18Z"
	DefaultKESKeyName = "my-minio-key"
)

// DefaultKESImage is for new key servers, since Docker Hub no longer serves MinIO's images.
const DefaultKESImage = "quay.io/" + DockerHubKESImage

const (
	// ConditionKESReady exists while the tenant has spec.kes.
	ConditionKESReady = "KESReady"
	// RemoveKESAnnotation, set to "true", lets servers that use KES restart without any key server.
	RemoveKESAnnotation = "lockstep/remove-kes"
)

// KES describes a key server for the tenant.
type KES struct {
	// KESSecret names the Secret with the key server-config.yaml.
	KESSecret corev1.LocalObjectReference `json:"kesSecret"`
	// Replicas is the number of KES pods. 0 means 2.
	Replicas int32 `json:"replicas,omitempty"`
	// Image is the image of KES. The default is the operator's.
	Image string `json:"image,omitempty"`
	// ImagePullPolicy is IfNotPresent by default.
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// KeyName is MinIO's default key, my-minio-key by default. MinIO creates it if KES lets it.
	KeyName string `json:"keyName,omitempty"`
	// ExternalCertSecret holds the certificate that KES serves, in place of an automatic one.
	ExternalCertSecret *CertificateSecret `json:"externalCertSecret,omitempty"`
	// ClientCertSecret holds what KES shows to its key store. All its keys appear in /tmp/kes.
	ClientCertSecret *CertificateSecret `json:"clientCertSecret,omitempty"`
	// GCPCredentialSecretName names a Secret whose key config holds Google's credential configuration.
	GCPCredentialSecretName string `json:"gcpCredentialSecretName,omitempty"`
	// GCPWorkloadIdentityPool is the audience of the token for Google. Set both GCP fields or neither.
	GCPWorkloadIdentityPool string `json:"gcpWorkloadIdentityPool,omitempty"`
	// ServiceAccountName is the account of the KES pods. Lockstep does not create it.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// Env is the environment of the KES container.
	Env []corev1.EnvVar `json:"env,omitempty"`
	// Labels go on the KES pods.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations go on the KES pods.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Resources is for the KES container.
	//
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// NodeSelector is that of the KES pods.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Tolerations are those of the KES pods.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// Affinity is that of the KES pods.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// TopologySpreadConstraints are those of the KES pods.
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	// SecurityContext replaces the pods' default, which is user, group and fsGroup 1000.
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	// ContainerSecurityContext replaces the container's default, which follows SecurityContext and meets
	// the restricted Pod Security Standard.
	ContainerSecurityContext *corev1.SecurityContext `json:"containerSecurityContext,omitempty"`
}

// Key is the name of MinIO's default key.
func (k *KES) Key() string { return cmp.Or(k.KeyName, DefaultKESKeyName) }

// KESName is the name of the KES StatefulSet, and the value of KESLabel.
func (t *Tenant) KESName() string { return t.Name + "-kes" }

// KESServiceName is the name of the headless Service of KES.
func (t *Tenant) KESServiceName() string { return t.KESName() + "-hl-svc" }

// KESHost is the name under which MinIO reaches KES.
func (t *Tenant) KESHost(clusterDomain string) string {
	return t.KESServiceName() + "." + t.Namespace + ".svc." + clusterDomain
}

// KESCertSecretName is the Secret that holds the automatic certificate of KES.
func (t *Tenant) KESCertSecretName() string { return t.KESName() + "-tls" }

// KESIdentitySecretName is the Secret that holds MinIO's automatic client certificate for KES.
func (t *Tenant) KESIdentitySecretName() string { return t.Name + "-client-tls" }

// KESServedSecretName is the Secret with the certificate that the KES pods mount.
func (t *Tenant) KESServedSecretName() string { return t.Name + "-lockstep-kes" }
