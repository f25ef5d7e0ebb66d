package operator

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/status"
)

// observe reads the tenant's pods and StatefulSets, and goes no further while any is minio/operator's.
func (p *pass) observe(ctx context.Context) error {
	ofPools := []client.ListOption{client.InNamespace(p.tenant.Namespace), client.MatchingLabels{v2.TenantLabel: p.tenant.Name}, client.HasLabels{v2.PoolLabel}}
	var sets appsv1.StatefulSetList
	var pods corev1.PodList
	if err := p.client.List(ctx, &sets, ofPools...); err != nil {
		return fmt.Errorf("list StatefulSets: %w", err)
	}
	if err := p.client.List(ctx, &pods, ofPools...); err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	p.sets, p.pods = map[string]*appsv1.StatefulSet{}, status.Pods{}
	for i := range sets.Items {
		p.sets[sets.Items[i].Name] = &sets.Items[i]
	}
	for i := range pods.Items {
		p.pods[pods.Items[i].Name] = &pods.Items[i]
	}
	return p.adopt(ctx)
}

func (p *pass) newPublisher() *publish.Publisher {
	return &publish.Publisher{
		Client: p.client, Reader: p.reader, Events: p.events, Tenant: p.tenant, Pods: p.pods, Memory: &p.memory.publish, Now: p.began,
	}
}

// loadState reads the record, the generation Secret and the stamps, and replaces what is lost.
func (p *pass) loadState(ctx context.Context) (err error) {
	p.publisher = p.newPublisher()
	if err := p.publisher.LoadRecord(ctx); err != nil {
		return err
	}
	if err := p.publisher.LoadSecret(ctx); err != nil {
		return err
	}
	p.ledger, err = pools.ReadLedger(ctx, p.reader, p.client, p.tenant)
	return err
}
