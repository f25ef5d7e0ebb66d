package operator

import (
	"context"

	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/status"
)

// replacePods comes last, because it writes the record behind the publisher's back.
func (p *pass) replacePods(ctx context.Context) error {
	rec := p.publisher.Record
	roller := rollout.Roller{Client: p.client, Reader: p.reader, Applier: p.applier, ClusterDomain: p.options.ClusterDomain}
	progress, err := roller.Step(ctx, p.tenant, rec, p.publisher.Generation(rec.Committed))
	if progress.Deleted != "" {
		p.events.Normal("PodReplaced", "deleted pod "+progress.Deleted+", whose template is outdated")
	}
	if p.requeueWithin(progress.RequeueAfter); err != nil || progress.Done {
		return err
	}
	return status.Wait(progress.Reason, progress.Message)
}
