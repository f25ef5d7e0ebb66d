// Package names holds the names that the operator, the agent and the launcher
// must agree on. It imports only the standard library.
package names

// Containers of a MinIO pod.
const (
	MinIOContainer   = "minio"
	AgentContainer   = "agent"
	InstallContainer = "lockstep-install"
)

// Programs in the Lockstep image.
const (
	OperatorBinary   = "/operator"
	AgentBinary      = "/agent"
	LauncherBinary   = "/launcher"
	SupervisorBinary = "/supervisor"
)

// Mount points in a MinIO pod.
const (
	// SecretDir is where the agent alone mounts the generation Secret.
	SecretDir = "/var/run/lockstep/secret"
	// StateDir is an emptyDir of all three containers. It holds the launcher,
	// its socket, the staged generations and the saved record.
	StateDir = "/lockstep"
	// ConfigDir and CertsDir are emptyDirs that the agent fills for MinIO.
	ConfigDir = "/tmp/minio"
	CertsDir  = "/tmp/certs"

	// InstalledLauncher is the command of the minio container.
	InstalledLauncher = StateDir + "/launcher"
)

// Ports of a MinIO pod.
const (
	MinIOPort   = 9000
	GossipPort  = 7946
	MetricsPort = 7947
	ProbePort   = 7948

	MetricsPortName = "agent-metrics"
)

// Paths on ProbePort, which the launcher answers.
const (
	LivenessPath  = "/livez"
	ReadinessPath = "/readyz"
	StartupPath   = "/startupz"
)

// When a health check fails, MinIO may give one of these reasons in the header HealthReason.
const (
	HealthReason = "X-Minio-Server-Status"
	// LoadingBuckets lasts from when it has its drives until it has loaded every bucket, at about 12 ms each.
	LoadingBuckets = "bucket-metadata-offline"
	// IAMOffline lasts until OpenID, LDAP and the plugins have answered, from RELEASE.2025-04-03 on.
	IAMOffline = "iam-offline"
)

// OwnAddress is the source of the launcher's and the agent's calls to the pod's MinIO. They write
// no object, so a stop need not wait for them as it must for a proxy's or a sidecar's.
const OwnAddress = "127.0.0.3"

// The agent's environment.
const (
	EnvTenant        = "LOCKSTEP_TENANT"
	EnvNamespace     = "LOCKSTEP_NAMESPACE"
	EnvPod           = "LOCKSTEP_POD"
	EnvPodUID        = "LOCKSTEP_POD_UID"
	EnvPodIP         = "LOCKSTEP_POD_IP"
	EnvClusterDomain = "LOCKSTEP_CLUSTER_DOMAIN"
)

// Under minio/operator, MinIO told its sidecar of each new or deleted bucket.
const (
	EnvDNSWebhook     = "MINIO_DNS_WEBHOOK_ENDPOINT"
	OldWebhookAddress = "127.0.0.1:4222"
	OldWebhookPrefix  = "http://" + OldWebhookAddress + "/webhook/v1/bucketsrv/"
)

// EnvLauncher is the variable of the minio container that holds a PodConfig as JSON.
const EnvLauncher = "LOCKSTEP_LAUNCHER"

// PodConfig is what the launcher knows of its container.
type PodConfig struct {
	// Image is the container's image as the operator wrote it, before any webhook.
	Image string `json:"image"`
	// Drives lists the mount points of the pod's data volumes.
	Drives []string `json:"drives"`
	// SubPath is the directory of each drive that MinIO uses.
	SubPath string `json:"subPath,omitempty"`
	// The user's own probes. The launcher runs them, but only while MinIO is
	// meant to answer.
	Liveness  *Probe `json:"liveness,omitempty"`
	Readiness *Probe `json:"readiness,omitempty"`
	Startup   *Probe `json:"startup,omitempty"`
}

// Probe is the handler of a user's probe: a command, an HTTP request if Path
// is set, or else a TCP connection. The scheme follows the running generation.
type Probe struct {
	Command []string `json:"command,omitempty"`
	Port    int      `json:"port,omitempty"`
	Path    string   `json:"path,omitempty"`
	Headers []Header `json:"headers,omitempty"`
}

// Header is a header of an HTTP probe.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
