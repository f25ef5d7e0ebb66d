package addons

import (
	"context"
	"time"

	"lockstep.local/lockstep/operator/addons/provision"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	ConditionIAMLoaded = "IAMLoaded"
	ReasonIAMNotLoaded = "IAMNotLoaded"
)

// iam tells an owner who has consented to a loss whether MinIO can still
// read its users. MinIO only logs that it cannot, and root notices nothing.
var iam = addon{
	condition: ConditionIAMLoaded,
	wanted: func(t *v2.Tenant) bool {
		return t.Annotations[v2.AcceptLossAnnotation] != "" || t.Annotations[v2.RemoveKESAnnotation] == "true"
	},
	run:      (*Keeper).checkIAM,
	advisory: true,
}

// iamCheck is the last answer. A generation that has loaded its users is not asked again.
type iamCheck struct {
	generation protocol.ID
	at         time.Time
	err        error
}

func (k *Keeper) checkIAM(ctx context.Context) error {
	running, last := k.Servers, &k.Memory.iam
	if running == nil || len(running.Serving()) == 0 {
		return status.Wait(status.Verifying, "MinIO is asked once it serves")
	}
	if last.generation == running.Generation.ID && (last.err == nil || k.Now.Sub(last.at) < status.IdlePoll) {
		return last.err
	}
	*last = iamCheck{generation: running.Generation.ID, at: k.Now}
	_, err := servers.Ask(ctx, running, running.Serving()[0], provision.IAMTimeout, func(admin servers.Admin, ctx context.Context) (bool, error) { return true, admin.AwaitIAM(ctx) })
	if err != nil {
		last.err = status.Wait(ReasonIAMNotLoaded, "MinIO does not confirm that it has loaded its users. If this lasts, its log may say that it cannot decrypt them: "+
			"then only root can sign in and the stored settings have no effect, until MinIO gets its former key back")
	}
	return last.err
}
