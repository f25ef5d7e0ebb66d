package v2

import (
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Tenant is one MinIO deployment.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tenant
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.currentState`
// +kubebuilder:printcolumn:name="Health",type=string,JSONPath=`.status.healthStatus`
// +kubebuilder:printcolumn:name="Servers",type=integer,JSONPath=`.status.availableReplicas`
// +kubebuilder:printcolumn:name="Committed",type=integer,JSONPath=`.status.config.committed`
// +kubebuilder:printcolumn:name="Proposed",type=integer,JSONPath=`.status.config.proposed`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Tenant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Scheduler Scheduler  `json:"scheduler,omitzero"`
	Spec      TenantSpec `json:"spec"`
	// +optional
	Status TenantStatus `json:"status,omitzero"`
}

// TenantList is a list of tenants.
//
// +kubebuilder:object:root=true
type TenantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Tenant `json:"items"`
}

// Scheduler names the scheduler of the tenant's pods.
type Scheduler struct {
	Name string `json:"name,omitempty"`
}

// TenantSpec is what the owner wants.
type TenantSpec struct {
	// Pools cannot be a map list, because a pool need not have a name. Read
	// them through NamedPools.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(p, !has(p.name) || p.name == '' || self.exists_one(q, has(q.name) && q.name == p.name))",message="pool names must be unique"
	// +kubebuilder:validation:XValidation:rule="self.all(p, !has(p.name) || p.name == '' || oldSelf.all(o, !has(o.name) || o.name != p.name || (o.servers == p.servers && o.volumesPerServer == p.volumesPerServer)))",message="servers and volumesPerServer of a pool cannot change: add a pool under a new name, then decommission this one"
	Pools []Pool `json:"pools"`

	// Configuration names the Secret with the key config.env.
	Configuration *corev1.LocalObjectReference `json:"configuration,omitempty"`
	Env           []corev1.EnvVar              `json:"env,omitempty"`
	Restart       *Restart                     `json:"restart,omitempty"`
	Features      *Features                    `json:"features,omitempty"`
	Logging       *Logging                     `json:"logging,omitempty"`

	Image           string                       `json:"image,omitempty"`
	ImagePullPolicy corev1.PullPolicy            `json:"imagePullPolicy,omitempty"`
	ImagePullSecret *corev1.LocalObjectReference `json:"imagePullSecret,omitempty"`
	MountPath       string                       `json:"mountPath,omitempty"`
	// SubPath is the directory of each drive that MinIO uses.
	SubPath string `json:"subPath,omitempty"`

	RequestAutoCert           *bool               `json:"requestAutoCert,omitempty"`
	CertConfig                *CertConfig         `json:"certConfig,omitempty"`
	ExternalCertSecret        []CertificateSecret `json:"externalCertSecret,omitempty"`
	ExternalCaCertSecret      []CertificateSecret `json:"externalCaCertSecret,omitempty"`
	ExternalClientCertSecret  *CertificateSecret  `json:"externalClientCertSecret,omitempty"`
	ExternalClientCertSecrets []CertificateSecret `json:"externalClientCertSecrets,omitempty"`
	// CertExpiryAlertThreshold is in days.
	CertExpiryAlertThreshold *int32 `json:"certExpiryAlertThreshold,omitempty"`

	Liveness               *corev1.Probe        `json:"liveness,omitempty"`
	Readiness              *corev1.Probe        `json:"readiness,omitempty"`
	Startup                *corev1.Probe        `json:"startup,omitempty"`
	Lifecycle              *corev1.Lifecycle    `json:"lifecycle,omitempty"`
	PodManagementPolicy    string               `json:"podManagementPolicy,omitempty"`
	ServiceAccountName     string               `json:"serviceAccountName,omitempty"`
	PriorityClassName      string               `json:"priorityClassName,omitempty"`
	SideCars               *SideCars            `json:"sideCars,omitempty"`
	InitContainers         []corev1.Container   `json:"initContainers,omitempty"`
	AdditionalVolumes      []corev1.Volume      `json:"additionalVolumes,omitempty"`
	AdditionalVolumeMounts []corev1.VolumeMount `json:"additionalVolumeMounts,omitempty"`
	PoolsMetadata          *Metadata            `json:"poolsMetadata,omitempty"`
	DisruptionBudget       *DisruptionBudget    `json:"disruptionBudget,omitempty"`

	ExposeServices  *ExposeServices  `json:"exposeServices,omitempty"`
	Services        *Services        `json:"services,omitempty"`
	ServiceMetadata *ServiceMetadata `json:"serviceMetadata,omitempty"`

	KES     *KES                          `json:"kes,omitempty"`
	Users   []corev1.LocalObjectReference `json:"users,omitempty"`
	Buckets []Bucket                      `json:"buckets,omitempty"`
	// PrometheusOperator is a bool, or the object that it was before v4.4.
	// Read it through WantsPrometheusOperator.
	PrometheusOperator                   *apiextensionsv1.JSON `json:"prometheusOperator,omitempty"`
	PrometheusOperatorScrapeMetricsPaths []string              `json:"prometheusOperatorScrapeMetricsPaths,omitempty"`

	// The rest are fields that minio/operator removed and manifests still have.

	// CredsSecret names a Secret with the keys accesskey and secretkey.
	CredsSecret *corev1.LocalObjectReference `json:"credsSecret,omitempty"`
	S3          *S3Features                  `json:"s3,omitempty"`
	Console     *apiextensionsv1.JSON        `json:"console,omitempty"`
	Log         *apiextensionsv1.JSON        `json:"log,omitempty"`
	Prometheus  *apiextensionsv1.JSON        `json:"prometheus,omitempty"`
}

// RestartPolicy says who decides when a staged generation takes effect.
//
// +kubebuilder:validation:Enum=Automatic;Manual
type RestartPolicy string

// The restart policies.
const (
	RestartAutomatic RestartPolicy = "Automatic"
	RestartManual    RestartPolicy = "Manual"
)

// Restart tunes the barrier.
type Restart struct {
	Policy          RestartPolicy `json:"policy,omitempty"`
	HoldConnections bool          `json:"holdConnections,omitempty"`
}

// DisruptionBudget tunes the tenant's PodDisruptionBudget.
type DisruptionBudget struct {
	// Enabled is true by default.
	Enabled *bool `json:"enabled,omitempty"`
}

// Features turns on optional parts of MinIO.
type Features struct {
	BucketDNS  bool     `json:"bucketDNS,omitempty"`
	Domains    *Domains `json:"domains,omitempty"`
	EnableSFTP *bool    `json:"enableSFTP,omitempty"`
}

// Domains are the names under which clients reach the tenant.
type Domains struct {
	MinIO   []string `json:"minio,omitempty"`
	Console string   `json:"console,omitempty"`
}

// S3Features is what Features replaced.
type S3Features struct {
	BucketDNS bool `json:"bucketDNS,omitempty"`
}

// Logging holds MinIO's flags of the same names.
type Logging struct {
	JSON      bool `json:"json,omitempty"`
	Anonymous bool `json:"anonymous,omitempty"`
	Quiet     bool `json:"quiet,omitempty"`
}

// CertConfig shapes the automatic certificate.
type CertConfig struct {
	CommonName       string   `json:"commonName,omitempty"`
	OrganizationName []string `json:"organizationName,omitempty"`
	DNSNames         []string `json:"dnsNames,omitempty"`
}

// CertificateSecret names a Secret with PEM data. Type tells which keys to try first.
type CertificateSecret struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
}

// SideCars are the user's additions to every pod.
type SideCars struct {
	Containers           []corev1.Container `json:"containers,omitempty"`
	Volumes              []corev1.Volume    `json:"volumes,omitempty"`
	VolumeClaimTemplates []ClaimTemplate    `json:"volumeClaimTemplates,omitempty"`
	// Resources is for Lockstep's own containers.
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

// Metadata holds labels and annotations.
type Metadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Bucket is a bucket to create.
type Bucket struct {
	Name       string `json:"name,omitempty"`
	Region     string `json:"region,omitempty"`
	ObjectLock bool   `json:"objectLock,omitempty"`
}
