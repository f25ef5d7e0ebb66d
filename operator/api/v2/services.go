package v2

import corev1 "k8s.io/api/core/v1"

// ExposeServices makes a Service a LoadBalancer, unless Services gives it a type.
type ExposeServices struct {
	MinIO   bool `json:"minio,omitempty"`
	Console bool `json:"console,omitempty"`
}

// Services shapes the tenant's Services.
type Services struct {
	MinIO   *Service `json:"minio,omitempty"`
	Console *Service `json:"console,omitempty"`
	// IPFamilies and IPFamilyPolicy apply to every Service, the headless one too.
	//
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:Enum=IPv4;IPv6
	IPFamilies []corev1.IPFamily `json:"ipFamilies,omitempty"`
	// +kubebuilder:validation:Enum=SingleStack;PreferDualStack;RequireDualStack
	IPFamilyPolicy *corev1.IPFamilyPolicy `json:"ipFamilyPolicy,omitempty"`
}

// Service holds the options of one Service. An option that its type has no use
// for is kept for later, so that one edit can switch the type.
type Service struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name,omitempty"`
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer
	Type corev1.ServiceType `json:"type,omitempty"`
	// +kubebuilder:validation:MaxLength=45
	// +kubebuilder:validation:XValidation:rule="self != 'None'",message="the Service cannot be headless; the tenant has one that is"
	ClusterIP string `json:"clusterIP,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	NodePort int32 `json:"nodePort,omitempty"`
	// +kubebuilder:validation:Enum=Cluster;Local
	ExternalTrafficPolicy corev1.ServiceExternalTrafficPolicy `json:"externalTrafficPolicy,omitempty"`
	// +kubebuilder:validation:Enum=Cluster;Local
	InternalTrafficPolicy    *corev1.ServiceInternalTrafficPolicy `json:"internalTrafficPolicy,omitempty"`
	LoadBalancerIP           string                               `json:"loadBalancerIP,omitempty"`
	LoadBalancerSourceRanges []string                             `json:"loadBalancerSourceRanges,omitempty"`
	LoadBalancerClass        *string                              `json:"loadBalancerClass,omitempty"`
}

// ServiceMetadata holds the labels and annotations of the Services.
type ServiceMetadata struct {
	MinIOServiceLabels        map[string]string `json:"minioServiceLabels,omitempty"`
	MinIOServiceAnnotations   map[string]string `json:"minioServiceAnnotations,omitempty"`
	ConsoleServiceLabels      map[string]string `json:"consoleServiceLabels,omitempty"`
	ConsoleServiceAnnotations map[string]string `json:"consoleServiceAnnotations,omitempty"`
	KESServiceLabels          map[string]string `json:"kesServiceLabels,omitempty"`
	KESServiceAnnotations     map[string]string `json:"kesServiceAnnotations,omitempty"`
}
