package v2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The types of a Tenant's conditions.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
	// ConditionChangePending takes the place of ConditionReady while the tenant serves and a change only waits for its owner.
	ConditionChangePending = "ChangePending"
	// ConditionEvictionsHeld exists only while a disruption budget allows no eviction.
	ConditionEvictionsHeld = "EvictionsHeld"
)

// OperatorLease is the name of the Lease that a running operator keeps renewing in its own namespace.
const OperatorLease = "lockstep"

// Values that minio/operator's status had, and that tools still match.
const (
	StateInitialized = "Initialized"
	// SyncVersion keeps minio/operator from deleting every pod after a rollback.
	SyncVersion = "v6.0.0"

	HealthGreen  = "green"
	HealthYellow = "yellow"
	HealthRed    = "red"

	PoolNotCreated  = "PoolNotCreated"
	PoolCreated     = "PoolCreated"
	PoolInitialized = "PoolInitialized"
)

// TenantStatus is what the operator last saw. The fields without omitempty are
// those that minio/operator's schema requires.
type TenantStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// LastUpdateTime is when the status last changed. It is current for as long as the operator runs.
	LastUpdateTime *metav1.Time `json:"lastUpdateTime,omitempty"`
	// OperatorNamespace is where to find the operator, and the Lease that shows whether it runs.
	OperatorNamespace string `json:"operatorNamespace,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// +optional
	Config ConfigStatus `json:"config,omitzero"`
	// Inputs is what else the conditions rest on, beside the spec of ObservedGeneration.
	// +optional
	Inputs InputStatus `json:"inputs,omitzero"`
	// Change is the edit that waits or is being carried out.
	Change *ChangeStatus `json:"change,omitempty"`
	// NextWindow is when one of spec.restart.windows next opens.
	NextWindow *metav1.Time `json:"nextWindow,omitempty"`
	// NotInEffect lists the fields of the spec that are set and do nothing.
	NotInEffect []string `json:"notInEffect,omitempty"`
	// Warnings say what is amiss, though nothing waits for it.
	Warnings []string `json:"warnings,omitempty"`
	// PlacementWarnings name the nodes and zones whose loss would lose write quorum.
	PlacementWarnings []string `json:"placementWarnings,omitempty"`
	// DownServers lists the servers whose node is down.
	DownServers []DownServer `json:"downServers,omitempty"`

	// +optional
	CurrentState string `json:"currentState"`
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// +optional
	Revision int32 `json:"revision"`
	// +optional
	SyncVersion string `json:"syncVersion"`
	// +optional
	// +nullable
	Certificates CertificateStatus `json:"certificates"`
	// +optional
	// +nullable
	Pools []PoolStatus `json:"pools"`

	HealthStatus   string       `json:"healthStatus,omitempty"`
	HealthMessage  string       `json:"healthMessage,omitempty"`
	WriteQuorum    int32        `json:"writeQuorum,omitempty"`
	DrivesOnline   int32        `json:"drivesOnline,omitempty"`
	DrivesOffline  int32        `json:"drivesOffline,omitempty"`
	DrivesHealing  int32        `json:"drivesHealing,omitempty"`
	WaitingOnReady *metav1.Time `json:"waitingOnReady,omitempty"`
	// Parity is the standard parity that MinIO last reported, wherever it was set.
	Parity *int32 `json:"parity,omitempty"`
	// QuorumMargin is how many more drives the weakest erasure set can lose and
	// still take writes. It is absent while MinIO cannot be asked.
	QuorumMargin *int32 `json:"quorumMargin,omitempty"`
	// DegradedServers lists the servers with a drive that is offline or healing.
	DegradedServers []ServerStatus `json:"degradedServers,omitempty"`
	// +optional
	Usage              Usage `json:"usage,omitzero"`
	ProvisionedUsers   bool  `json:"provisionedUsers,omitempty"`
	ProvisionedBuckets bool  `json:"provisionedBuckets,omitempty"`
}

// ConfigStatus gives the numbers of the generations that the record names.
type ConfigStatus struct {
	Proposed  int64 `json:"proposed,omitempty"`
	Committed int64 `json:"committed,omitempty"`
	Verified  int64 `json:"verified,omitempty"`
	// ProposedID is that of the proposed generation. In lockstep/approve, it approves the change that calls for it.
	ProposedID string `json:"proposedID,omitempty"`
}

// InputStatus is what the operator last read.
type InputStatus struct {
	// Secrets and ConfigMaps hold each one's resourceVersion, or "" if it does not exist.
	Secrets    map[string]string `json:"secrets,omitempty"`
	ConfigMaps map[string]string `json:"configMaps,omitempty"`
	// Annotations are the Tenant's own that begin with lockstep/.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ChangeStatus describes an edit that calls for a disruption.
type ChangeStatus struct {
	// ID is the value that lockstep/approve takes.
	ID string `json:"id"`
	// Settings names what was edited, and Effects what is left to do.
	Settings []string `json:"settings,omitempty"`
	Effects  []string `json:"effects,omitempty"`
}

// ServerStatus describes one server's drives.
type ServerStatus struct {
	Pod           string `json:"pod"`
	DrivesOffline int32  `json:"drivesOffline,omitempty"`
	DrivesHealing int32  `json:"drivesHealing,omitempty"`
	// ObjectsHealed and ObjectsToHeal sum up the drives that heal. The second
	// is an estimate of MinIO's scanner, or absent.
	ObjectsHealed int64 `json:"objectsHealed,omitempty"`
	ObjectsToHeal int64 `json:"objectsToHeal,omitempty"`
}

// NodeState is how a node is down.
type NodeState string

// Only an unreachable node is expected back.
const (
	NodeUnreachable  NodeState = "Unreachable"
	NodeOutOfService NodeState = "OutOfService"
	NodeDeleted      NodeState = "Deleted"
)

// DownServer is a server whose pod is on a node that is down, or whose volumes are.
type DownServer struct {
	Pod   string    `json:"pod"`
	Node  string    `json:"node"`
	State NodeState `json:"state"`
	// Claims lists the PVCs that are tied to the node, once the pod is no longer on it.
	Claims []string `json:"claims,omitempty"`
	// GoneSince is when the operator first found it replaceable.
	GoneSince *metav1.Time `json:"goneSince,omitempty"`
}

// Replaceable reports whether the node is gone for good, and has left nothing behind but the server's volumes.
func (s DownServer) Replaceable() bool { return s.State != NodeUnreachable && len(s.Claims) > 0 }

// PoolStatus describes one pool.
type PoolStatus struct {
	Name   string `json:"name,omitempty"`
	SSName string `json:"ssName"`
	State  string `json:"state"`
	// +optional
	LegacySecurityContext bool         `json:"legacySecurityContext"`
	Servers               int32        `json:"servers,omitempty"`
	ReadyServers          int32        `json:"readyServers,omitempty"`
	Drain                 *DrainStatus `json:"drain,omitempty"`
}

// DrainState is how far a pool's decommission has come.
type DrainState string

// The states of a drain. Removed follows Complete, once the pool has left MinIO's list.
const (
	DrainPending   DrainState = "Pending"
	DrainRunning   DrainState = "Running"
	DrainCancelled DrainState = "Cancelled"
	DrainFailed    DrainState = "Failed"
	DrainComplete  DrainState = "Complete"
	DrainRemoved   DrainState = "Removed"
)

// DrainStatus is MinIO's account of a pool's decommission.
type DrainStatus struct {
	State         DrainState   `json:"state"`
	Message       string       `json:"message,omitempty"`
	StartedAt     *metav1.Time `json:"startedAt,omitempty"`
	Percent       int32        `json:"percent,omitempty"`
	ObjectsMoved  int64        `json:"objectsMoved,omitempty"`
	ObjectsFailed int64        `json:"objectsFailed,omitempty"`
	BytesMoved    int64        `json:"bytesMoved,omitempty"`
}

// CertificateStatus describes the tenant's certificates.
type CertificateStatus struct {
	// +nullable
	AutoCertEnabled *bool `json:"autoCertEnabled,omitempty"`
	// +nullable
	CustomCertificates *CustomCertificates `json:"customCertificates,omitempty"`
}

// CustomCertificates lists the certificates that the user supplied.
type CustomCertificates struct {
	MinIO    []CustomCertificate `json:"minio,omitempty"`
	Client   []CustomCertificate `json:"client,omitempty"`
	MinIOCAs []CustomCertificate `json:"minioCAs,omitempty"`
}

// CustomCertificate describes one certificate.
type CustomCertificate struct {
	CertName  string   `json:"certName,omitempty"`
	Domains   []string `json:"domains,omitempty"`
	Expiry    string   `json:"expiry,omitempty"`
	ExpiresIn string   `json:"expiresIn,omitempty"`
	SerialNo  string   `json:"serialNo,omitempty"`
}

// Usage is in bytes.
type Usage struct {
	Capacity    int64       `json:"capacity,omitempty"`
	RawCapacity int64       `json:"rawCapacity,omitempty"`
	Usage       int64       `json:"usage,omitempty"`
	RawUsage    int64       `json:"rawUsage,omitempty"`
	Tiers       []TierUsage `json:"tiers,omitempty"`
}

// TierUsage is what one remote tier holds. The capitals are minio/operator's.
type TierUsage struct {
	Name      string `json:"Name"`
	Type      string `json:"Type,omitempty"`
	TotalSize int64  `json:"totalSize"`
}
