package operator

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/operator/adopt"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

// conditionAdopted exists only on a tenant that came from minio/operator.
const conditionAdopted = "Adopted"

// No watch tells when a server has found a drive, or the old operator has stopped.
const (
	adoptionPoll = time.Second
	checkPoll    = 10 * time.Second
)

// adopt ends the pass until the tenant is Lockstep's: the later steps know only pods that have an agent.
func (p *pass) adopt(ctx context.Context) error {
	state, err := adopt.ReadState(ctx, p.reader, p.tenant)
	if err != nil {
		return err
	}
	wish := p.tenant.Annotations[v2.AdoptAnnotation]
	if state.UnderWay() || wish == adopt.Release || adopt.HasOld(p.sets, p.pods) {
		adopter := adopt.Adopter{
			Options: adopt.Options{Options: p.options.Options, Dial: p.dial}, Client: p.client, Reader: p.reader, Applier: p.applier,
			Events: p.events, Publisher: p.newPublisher(), Tenant: p.tenant, State: state, Now: p.now,
			Healing: &p.memory.heal,
		}
		if err := adopter.Step(ctx); err != nil {
			meta.RemoveStatusCondition(&p.tenant.Status.Conditions, conditionAdopted)
			if wish == adopt.Release {
				// The chart's policy keeps minio/operator from a tenant that has this.
				p.tenant.Status.Config = v2.ConfigStatus{}
			}
			if finding, ok := errors.AsType[*status.Finding](err); ok && !finding.Stalled {
				p.requeueWithin(adoptionPoll)
			} else if wish == adopt.Consent || wish == adopt.CheckOnly {
				p.requeueWithin(checkPoll)
			}
			return err
		}
		state = adopter.State
	}
	if state.Inherit(p.tenant); state != nil {
		meta.SetStatusCondition(&p.tenant.Status.Conditions, metav1.Condition{
			Type: conditionAdopted, Status: metav1.ConditionTrue, ObservedGeneration: p.tenant.Generation,
			Reason: conditionAdopted, Message: status.Clip(state.Summary(), 4<<10),
		})
	}
	return nil
}
