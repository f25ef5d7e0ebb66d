package v2

import (
	"cmp"
	"path"
	"strconv"
)

// Labels of the tenant's objects. A StatefulSet selects on all three.
const (
	TenantLabel  = "v1.min.io/tenant"
	PoolLabel    = "v1.min.io/pool"
	ConsoleLabel = "v1.min.io/console"
	// CaughtUpLabel marks a pod whose pool has been seen whole since it was made.
	CaughtUpLabel = "lockstep/caught-up"
)

// Annotations that users set on a Tenant.
const (
	RestartAnnotation = "lockstep/restart"
	PausedAnnotation  = "lockstep/paused"
	ApproveAnnotation = "lockstep/approve"
	// SkipTrialAnnotation holds the ID of a generation that goes ahead whatever its trial says.
	SkipTrialAnnotation = "lockstep/skip-trial"
	// ApprovedByAnnotation holds the approved ID, a space, and who approved it.
	ApprovedByAnnotation           = "lockstep/approved-by"
	AcceptLossAnnotation           = "lockstep/accept-loss"
	HealedAnnotation               = "lockstep/healed"
	WriteOnceAnnotation            = "lockstep/write-once-buckets"
	DrainMayLoseAnnotation         = "lockstep/drain-may-lose"
	AdoptAnnotation                = "lockstep/adopt"
	AcceptBlankDrivesAnnotation    = "lockstep/accept-blank-drives"
	PropagateLabelsAnnotation      = "lockstep/propagate-labels"
	PropagateAnnotationsAnnotation = "lockstep/propagate-annotations"
)

// TemplateHashAnnotation is on every pod: the hash of the template that we built for it.
const TemplateHashAnnotation = "lockstep/template-hash"

// StatefulSetName is the name of the named pool's StatefulSet.
func (t *Tenant) StatefulSetName(pool string) string { return t.Name + "-" + pool }

// MinIOServiceName is the name of the Service for S3 clients.
func (t *Tenant) MinIOServiceName() string { return cmp.Or(t.MinIOService().Name, "minio") }

// ConsoleServiceName is the name of the console's Service.
func (t *Tenant) ConsoleServiceName() string {
	return cmp.Or(t.ConsoleService().Name, t.Name+"-console")
}

// ServiceAccountName is the account under which the pods run.
func (t *Tenant) ServiceAccountName() string { return cmp.Or(t.Spec.ServiceAccountName, t.Name+"-sa") }

// AutoCertSecretName is the Secret that holds the automatic certificate.
func (t *Tenant) AutoCertSecretName() string { return t.Name + "-tls" }

// ClaimName is the name of a drive's claim template. An unnamed template gives
// "0", "1" and so on: any default would start MinIO on blank disks.
func (p Pool) ClaimName(drive int) string { return p.VolumeClaimTemplate.Name + strconv.Itoa(drive) }

// PVCName is the name of the claim of one drive of one server.
func (t *Tenant) PVCName(pool Pool, server, drive int) string {
	return pool.ClaimName(drive) + "-" + t.StatefulSetName(pool.Name) + "-" + strconv.Itoa(server)
}

// MountPath is the prefix of the drives' mount points. It keeps a trailing
// slash, because the drive's number is appended as it is.
func (t *Tenant) MountPath() string { return cmp.Or(t.Spec.MountPath, "/export") }

// DrivePaths lists the mount points of a server with that many drives.
func (t *Tenant) DrivePaths(drives int) []string {
	if drives == 1 {
		return []string{path.Join("/", t.MountPath())}
	}
	paths := make([]string, drives)
	for i := range paths {
		paths[i] = path.Join("/", t.MountPath()+strconv.Itoa(i))
	}
	return paths
}
