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
	// Servers is the number of pods. It cannot change.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1024
	Servers int32 `json:"servers"`
	// VolumesPerServer is the number of drives in each pod. It cannot change.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1024
	VolumesPerServer int32 `json:"volumesPerServer"`
	// VolumeClaimTemplate is the claim of each drive.
	VolumeClaimTemplate ClaimTemplate `json:"volumeClaimTemplate"`

	// Decommission drains the pool and then removes it. Its PVCs stay.
	Decommission bool `json:"decommission,omitempty"`
	// ReplaceVolumes consents to moving the pool to the volumes that it names.
	ReplaceVolumes *ReplaceVolumes `json:"replaceVolumes,omitempty"`

	// Resources is for the container minio.
	//
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// NodeSelector is the pods' node selector.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Affinity is the pods' affinity. There is no default.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// Tolerations are the pods' tolerations.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// TopologySpreadConstraints are the pods' spread constraints.
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	// SecurityContext is the pods'. The default has user, group and fsGroup 1000; a given value, even {},
	// replaces it.
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	// ContainerSecurityContext is for minio and Lockstep's own containers. The default meets the
	// restricted Pod Security Standard; a given value, even {}, replaces it.
	ContainerSecurityContext *corev1.SecurityContext `json:"containerSecurityContext,omitempty"`
	// Labels are for the StatefulSet and its pods.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are for the StatefulSet and its pods.
	Annotations map[string]string `json:"annotations,omitempty"`
	// RuntimeClassName is the pods' runtime class. crun on any pool also sets HOME=/ for MinIO.
	RuntimeClassName *string `json:"runtimeClassName,omitempty"`
	// TerminationGracePeriodSeconds is the pods' grace period. The default is 30.
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`

	// ReclaimStorage is accepted for old manifests. No PVC is ever deleted for it.
	ReclaimStorage *bool `json:"reclaimStorage,omitempty"`
}

// ReplaceVolumes names the target of a volume replacement.
type ReplaceVolumes struct {
	// StorageClassName is the class of the new volumes.
	StorageClassName string `json:"storageClassName"`
	// Storage is the size of each.
	Storage resource.Quantity `json:"storage"`
}

// ClaimTemplate has the form of a PersistentVolumeClaim, as tools print one.
type ClaimTemplate struct {
	metav1.TypeMeta `json:",inline"`
	// ClaimMeta is the claim's metadata.
	//
	// +optional
	ClaimMeta `json:"metadata,omitzero"`
	// Spec needs an access mode and a storage request.
	//
	// +optional
	Spec corev1.PersistentVolumeClaimSpec `json:"spec,omitzero"`
	// Status is ignored.
	Status *corev1.PersistentVolumeClaimStatus `json:"status,omitempty"`
}

// ClaimMeta is a claim's metadata. Only the name, labels and annotations are used.
type ClaimMeta struct {
	// Name is followed by the drive's number in a pool's claims. It may be empty.
	Name string `json:"name,omitempty"`
	// Labels are copied to each claim.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are copied to each claim.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Namespace is ignored.
	Namespace string `json:"namespace,omitempty"`
	// Finalizers are ignored.
	Finalizers []string `json:"finalizers,omitempty"`
	// CreationTimestamp is null in every manifest that minio/operator's kubectl plugin wrote.
	//
	// +nullable
	CreationTimestamp *metav1.Time `json:"creationTimestamp,omitempty"`
}
