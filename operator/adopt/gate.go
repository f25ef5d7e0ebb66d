package adopt

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
)

// Condition exists only on a tenant that came from minio/operator.
const Condition = "Adopted"

// No watch tells when a server has found a drive, or the old operator has stopped.
const (
	stepPoll  = time.Second
	checkPoll = 10 * time.Second
)

// Unfinished reports whether the tenant is not, or no longer, wholly Lockstep's. state may be nil.
func Unfinished(state *State, s snapshot.Snapshot) bool {
	return state.UnderWay() || s.Tenant.Annotations[v2.AdoptAnnotation] == Release || len(objects{s.Sets, s.Pods}.oldObjects()) > 0
}

// Finish returns nil once the tenant is Lockstep's, and adds to it what adoption keeps.
// Nothing else may run before then, as all other steps know only pods that have an agent.
func (a *Adopter) Finish(ctx context.Context, s snapshot.Snapshot) (err error) {
	a.State, err = ReadState(ctx, a.Reader, a.Tenant)
	if err != nil {
		return err
	}
	if Unfinished(a.State, s) {
		err = a.Step(ctx)
	}
	if err != nil {
		a.reportWait(err)
		return err
	}
	a.State.Inherit(a.Tenant)
	if a.State != nil {
		meta.SetStatusCondition(&a.Report.Status.Conditions, metav1.Condition{
			Type: Condition, Status: metav1.ConditionTrue, ObservedGeneration: a.Tenant.Generation,
			Reason: Condition, Message: status.Clip(a.State.Summary(), status.MaxMessage),
		})
	}
	return nil
}

func (a *Adopter) reportWait(err error) {
	meta.RemoveStatusCondition(&a.Report.Status.Conditions, Condition)
	asked := a.Tenant.Annotations[v2.AdoptAnnotation]
	if asked == Release {
		// The chart's policy keeps minio/operator from a tenant that has this.
		a.Report.Status.Config = v2.ConfigStatus{}
	}
	if finding := status.FindingOf(err); finding != nil && !finding.Stalled {
		a.Report.RequeueWithin(stepPoll)
	} else if asked == Consent || asked == CheckOnly {
		a.Report.RequeueWithin(checkPoll)
	}
}
