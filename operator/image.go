package operator

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/images"
	"lockstep.local/lockstep/operator/pools"
)

// podImage is the MinIO image of the pod templates. It follows the committed
// generation, because a pod with another binary could not join.
func (p *pass) podImage() string {
	rec := p.publisher.Record
	if rec.Committed != nil {
		return rec.Committed.Image
	}
	for _, pool := range p.plan.List(pools.Member) {
		if set := p.sets[pool.StatefulSet]; set != nil && len(rec.Former) > 0 {
			for _, c := range set.Spec.Template.Spec.Containers {
				if c.Name == names.MinIOContainer {
					return c.Image
				}
			}
		}
	}
	if rec.Round != nil {
		return rec.Round.Target.Image
	}
	return cmp.Or(p.tenant.Spec.Image, p.options.DefaultMinIOImage)
}

// wantedImage is that of the next generation. A tenant that names none asks
// for no change, even when the operator's default has moved on.
func (p *pass) wantedImage() string { return cmp.Or(p.tenant.Spec.Image, p.podImage()) }

// fetchImage has kubelet bring the wanted image's server into the running pods.
func (p *pass) fetchImage(ctx context.Context) error {
	p.images = images.NewPlan(images.State{
		Current: p.podImage(), Wanted: p.wantedImage(), Attempt: p.tenant.Annotations[v2.RestartAnnotation], OwnImage: p.options.Image,
		Record: p.publisher.Record, Pods: p.pods, Sets: p.sets,
	})
	if p.images.Hold != nil {
		p.findings = append(p.findings, p.images.Hold)
	}
	for name, exporters := range p.images.Exporters {
		if err := children.AddEphemeral(ctx, p.client, p.pods[name], exporters...); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
