package v2

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pool is one StatefulSet and one entry of MinIO's pool list.
type Pool struct {
	// Name is ss-<index> by default.
	//
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	Name string `json:"name,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1024
	Servers int32 `json:"servers"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1024
	VolumesPerServer    int32         `json:"volumesPerServer"`
	VolumeClaimTemplate ClaimTemplate `json:"volumeClaimTemplate"`

	// Decommission drains the pool and then removes it. Its PVCs stay.
	Decommission bool `json:"decommission,omitempty"`
	// ReplaceVolumes consents to moving the pool to the volumes that it names.
	ReplaceVolumes *ReplaceVolumes `json:"replaceVolumes,omitempty"`

	// +optional
	Resources                     corev1.ResourceRequirements       `json:"resources,omitzero"`
	NodeSelector                  map[string]string                 `json:"nodeSelector,omitempty"`
	Affinity                      *corev1.Affinity                  `json:"affinity,omitempty"`
	Tolerations                   []corev1.Toleration               `json:"tolerations,omitempty"`
	TopologySpreadConstraints     []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	SecurityContext               *corev1.PodSecurityContext        `json:"securityContext,omitempty"`
	ContainerSecurityContext      *corev1.SecurityContext           `json:"containerSecurityContext,omitempty"`
	Labels                        map[string]string                 `json:"labels,omitempty"`
	Annotations                   map[string]string                 `json:"annotations,omitempty"`
	RuntimeClassName              *string                           `json:"runtimeClassName,omitempty"`
	TerminationGracePeriodSeconds *int64                            `json:"terminationGracePeriodSeconds,omitempty"`

	// ReclaimStorage is accepted for old manifests. No PVC is ever deleted for it.
	ReclaimStorage *bool `json:"reclaimStorage,omitempty"`
}

// ReplaceVolumes names the target of a volume replacement.
type ReplaceVolumes struct {
	StorageClassName string            `json:"storageClassName"`
	Storage          resource.Quantity `json:"storage"`
}

// ClaimTemplate has the form of a PersistentVolumeClaim, as tools print one.
type ClaimTemplate struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	ClaimMeta `json:"metadata,omitzero"`
	// +optional
	Spec   corev1.PersistentVolumeClaimSpec    `json:"spec,omitzero"`
	Status *corev1.PersistentVolumeClaimStatus `json:"status,omitempty"`
}

// ClaimMeta is a claim's metadata. Only the name, labels and annotations are used.
type ClaimMeta struct {
	Name        string            `json:"name,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Namespace   string            `json:"namespace,omitempty"`
	Finalizers  []string          `json:"finalizers,omitempty"`
	// CreationTimestamp is null in every manifest that minio/operator's kubectl plugin wrote.
	//
	// +nullable
	CreationTimestamp *metav1.Time `json:"creationTimestamp,omitempty"`
}
