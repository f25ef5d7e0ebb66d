package safety

import (
	"cmp"
	"slices"
	"time"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// Facts is all that a check may know. Each fact is stored in the cluster or
// told by MinIO, so the operator may die between any two questions.
type Facts struct {
	Record protocol.Record
	Paused bool
	// Hold is the owner's: it is set while a change waits for approval or for a window.
	Hold *status.Finding
	// DeletedClaims names the tenant's PVCs that go as soon as their pod does.
	DeletedClaims []string
	// Pods lists every pod that the StatefulSets call for, in the order of the roll.
	Pods []Pod
	// RacingPools is minio.RacingPools at the parity in effect.
	RacingPools []string
	// Draining says that a pool's decommission runs, or may.
	Draining bool
	// Renew lists the pods that a removal of their pool needs on Lockstep's present image.
	Renew []string
	// ComingImage is a MinIO image that is about to be proposed.
	ComingImage string
	// KeysMissing says why a server that stops could not start again for want of KES, or is "".
	KeysMissing string
	// KeyFileChanged says that a server that starts would not read the static key that its peers have.
	KeyFileChanged bool
	Disks          volumes.State
	// Survey is nil until a check has answered Unsurveyed.
	Survey *servers.Survey
	// Audits come with the Survey, since only that shows whether they still hold.
	Audits map[minio.Set]Audit
	// Healed says, by a pool's name, whether its drives have every write.
	Healed map[string]Answer

	// Pod is the pod that would be deleted, and Going the volumes that would go with it.
	Pod   Pod
	Going []volumes.Volume
	// Template is the StatefulSet that would be made again.
	Template volumes.Template
	// Pool is the pool that would be drained, or lose a pod to an eviction.
	Pool protocol.Pool
	// Drain is about Pool.
	Drain DrainFacts
	// Losses, UnseenImage and LackKeyFile concern the generation that would be proposed: what it
	// makes unreadable, its image if no pod has run that server, and the pods without its key file.
	Losses      []guard.Loss
	UnseenImage string
	LackKeyFile []string
}

// Audit is what is known of the objects of one erasure set.
type Audit struct {
	// Found is nil until an audit has ended.
	Found *minio.Audit
	// Fresh says that it may permit a step, and Rested that it is time to repeat one that refused.
	Fresh, Rested bool
	// Behind says that objects may have been written since it last looked, which a volume's deletion must not overlook.
	Behind bool
	// Progress describes the audit under way, or is "".
	Progress string
}

// Remark adds the progress to a message.
func (a Audit) Remark(message string) string {
	if a.Progress == "" {
		return message
	}
	return message + " (" + a.Progress + ")"
}

// Pod is one place in a StatefulSet.
type Pod struct {
	Name string
	// UID is empty while the pod does not exist.
	UID         string
	Terminating bool
	// Outdated says that the pod was made from another template than the one we built.
	Outdated bool
	// Differs says that a successor would differ, if only in Lockstep's own image.
	Differs bool
	// Unobserved says that the StatefulSet controller might still use an older template.
	Unobserved bool
	// Serving says that the pod is ready and verified to run the committed generation.
	Serving bool
	Ready   bool
	// ReadyFor is how long it has been ready, and UnreadyFor how long it has not.
	ReadyFor, UnreadyFor time.Duration
	// Fault says why the pod itself runs no MinIO, whatever its peers do.
	Fault string
	// OurFault says that the fault may lie with Lockstep's image or its containers' resources.
	OurFault bool
	// NodeLost says that its node does not answer, so that deleting it would never finish.
	NodeLost bool
	// Unscheduled says that it has no node, and so keeps no deleted PVC alive.
	Unscheduled bool
	// FailedDrives counts the drives that its agent cannot use, which is all that is known while root is locked out.
	FailedDrives int
	// CannotApply says that its agent reports a problem.
	CannotApply bool
}

// Present reports whether the pod exists and is not being deleted.
func (p Pod) Present() bool { return p.UID != "" && !p.Terminating }

// PodNamed returns a Pod that does not exist if there is none.
func (f Facts) PodNamed(name string) Pod {
	if i := slices.IndexFunc(f.Pods, func(p Pod) bool { return p.Name == name }); i >= 0 {
		return f.Pods[i]
	}
	return Pod{Name: name}
}

// Pools is the committed pool list.
func (f Facts) Pools() protocol.Pools { return cmp.Or(f.Record.Committed, &protocol.Ref{}).Pools }

// Members lists the pods of the committed pool list.
func (f Facts) Members() []string { return f.Pools().Members() }

// Absence describes the first of the pods that does not serve, or is "".
func (f Facts) Absence(pods []string) string {
	for _, name := range pods {
		switch p := f.PodNamed(name); {
		case p.UID == "":
			return "pod " + name + " does not exist"
		case p.Terminating && !p.NodeLost:
			return "pod " + name + " is stopping"
		case p.Fault != "":
			return "pod " + name + " " + p.Fault
		case !p.Ready:
			return "pod " + name + " is not ready"
		case !p.Serving:
			return "pod " + name + " is not verified to take writes"
		}
	}
	return ""
}
