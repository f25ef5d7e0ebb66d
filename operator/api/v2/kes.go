package v2

import corev1 "k8s.io/api/core/v1"

// KES describes a key server for the tenant.
type KES struct {
	KESSecret               corev1.LocalObjectReference `json:"kesSecret"`
	Replicas                int32                       `json:"replicas,omitempty"`
	Image                   string                      `json:"image,omitempty"`
	ImagePullPolicy         corev1.PullPolicy           `json:"imagePullPolicy,omitempty"`
	KeyName                 string                      `json:"keyName,omitempty"`
	ExternalCertSecret      *CertificateSecret          `json:"externalCertSecret,omitempty"`
	ClientCertSecret        *CertificateSecret          `json:"clientCertSecret,omitempty"`
	GCPCredentialSecretName string                      `json:"gcpCredentialSecretName,omitempty"`
	GCPWorkloadIdentityPool string                      `json:"gcpWorkloadIdentityPool,omitempty"`
	ServiceAccountName      string                      `json:"serviceAccountName,omitempty"`
	Env                     []corev1.EnvVar             `json:"env,omitempty"`
	Labels                  map[string]string           `json:"labels,omitempty"`
	Annotations             map[string]string           `json:"annotations,omitempty"`
	// +optional
	Resources                 corev1.ResourceRequirements       `json:"resources,omitzero"`
	NodeSelector              map[string]string                 `json:"nodeSelector,omitempty"`
	Tolerations               []corev1.Toleration               `json:"tolerations,omitempty"`
	Affinity                  *corev1.Affinity                  `json:"affinity,omitempty"`
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	SecurityContext           *corev1.PodSecurityContext        `json:"securityContext,omitempty"`
	ContainerSecurityContext  *corev1.SecurityContext           `json:"containerSecurityContext,omitempty"`
}
