package v2

import corev1 "k8s.io/api/core/v1"

// ExposeServices makes a Service a LoadBalancer, unless Services gives it a type.
type ExposeServices struct {
	// MinIO makes the S3 Service a LoadBalancer, unless services gives it a type.
	MinIO bool `json:"minio,omitempty"`
	// Console does the same for the console's.
	Console bool `json:"console,omitempty"`
}

// Services shapes the tenant's Services.
type Services struct {
	// MinIO is the Service for S3 clients.
	MinIO *Service `json:"minio,omitempty"`
	// Console is the console's Service.
	Console *Service `json:"console,omitempty"`
	// IPFamilies applies to every Service, the headless one too.
	//
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:Enum=IPv4;IPv6
	IPFamilies []corev1.IPFamily `json:"ipFamilies,omitempty"`
	// IPFamilyPolicy applies to every Service. The default follows from ipFamilies.
	//
	// +kubebuilder:validation:Enum=SingleStack;PreferDualStack;RequireDualStack
	IPFamilyPolicy *corev1.IPFamilyPolicy `json:"ipFamilyPolicy,omitempty"`
}

// Service holds the options of one Service. An option that its type has no use
// for is kept for later, so that one edit can switch the type.
type Service struct {
	// Name is minio, or TENANT-console, by default.
	//
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name,omitempty"`
	// Type is ClusterIP by default.
	//
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer
	Type corev1.ServiceType `json:"type,omitempty"`
	// ClusterIP fixes the Service's address.
	//
	// +kubebuilder:validation:MaxLength=45
	// +kubebuilder:validation:XValidation:rule="self != 'None'",message="the Service cannot be headless; the tenant has one that is"
	ClusterIP string `json:"clusterIP,omitempty"`
	// NodePort fixes the port of a NodePort or LoadBalancer.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	NodePort int32 `json:"nodePort,omitempty"`
	// ExternalTrafficPolicy is for a NodePort or LoadBalancer.
	//
	// +kubebuilder:validation:Enum=Cluster;Local
	ExternalTrafficPolicy corev1.ServiceExternalTrafficPolicy `json:"externalTrafficPolicy,omitempty"`
	// InternalTrafficPolicy is for every type.
	//
	// +kubebuilder:validation:Enum=Cluster;Local
	InternalTrafficPolicy *corev1.ServiceInternalTrafficPolicy `json:"internalTrafficPolicy,omitempty"`
	// LoadBalancerIP asks for a LoadBalancer's address.
	LoadBalancerIP string `json:"loadBalancerIP,omitempty"`
	// LoadBalancerSourceRanges limits who may reach a LoadBalancer.
	LoadBalancerSourceRanges []string `json:"loadBalancerSourceRanges,omitempty"`
	// LoadBalancerClass chooses who provides a LoadBalancer.
	LoadBalancerClass *string `json:"loadBalancerClass,omitempty"`
}

// ServiceMetadata holds the labels and annotations of the Services.
type ServiceMetadata struct {
	// MinIOServiceLabels are for the S3 Service.
	MinIOServiceLabels map[string]string `json:"minioServiceLabels,omitempty"`
	// MinIOServiceAnnotations are for the S3 Service.
	MinIOServiceAnnotations map[string]string `json:"minioServiceAnnotations,omitempty"`
	// ConsoleServiceLabels are for the console's Service.
	ConsoleServiceLabels map[string]string `json:"consoleServiceLabels,omitempty"`
	// ConsoleServiceAnnotations are for the console's Service.
	ConsoleServiceAnnotations map[string]string `json:"consoleServiceAnnotations,omitempty"`
	// KESServiceLabels are for KES's Service.
	KESServiceLabels map[string]string `json:"kesServiceLabels,omitempty"`
	// KESServiceAnnotations are for KES's Service.
	KESServiceAnnotations map[string]string `json:"kesServiceAnnotations,omitempty"`
}
