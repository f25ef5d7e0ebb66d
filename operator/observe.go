package operator

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/status"
)

// observe reads the tenant's pods and StatefulSets, and stops at those that are not ours.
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
	var foreign []string
	for i := range sets.Items {
		set := &sets.Items[i]
		if p.sets[set.Name] = set; isForeignServer(set.Spec.Template.Spec) {
			foreign = append(foreign, "StatefulSet "+set.Name)
		}
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		// Pods outlive a StatefulSet that was deleted without cascading.
		if p.pods[pod.Name] = pod; len(sets.Items) == 0 && isForeignServer(pod.Spec) {
			foreign = append(foreign, "pod "+pod.Name)
		}
	}
	if foreign == nil {
		return nil
	}
	slices.Sort(foreign)
	message := "minio/operator made " + status.List(foreign) + ", so Lockstep leaves this tenant alone"
	if p.tenant.Annotations[v2.AdoptAnnotation] == "true" {
		message += "; " + v2.AdoptAnnotation + " is not in effect in this release"
	}
	return status.Stall(status.NotAdopted, message)
}

func isForeignServer(pod corev1.PodSpec) bool {
	named := func(name string) func(corev1.Container) bool {
		return func(c corev1.Container) bool { return c.Name == name }
	}
	return slices.ContainsFunc(pod.Containers, named(names.MinIOContainer)) && !slices.ContainsFunc(pod.InitContainers, named(names.InstallContainer))
}

// loadState reads the record, the generation Secret and the stamps, and replaces what is lost.
func (p *pass) loadState(ctx context.Context) (err error) {
	p.publisher = &publish.Publisher{
		Client: p.client, Reader: p.reader, Events: p.events, Tenant: p.tenant, Pods: p.pods, Memory: &p.memory.publish, Now: p.began,
	}
	if err := p.publisher.LoadRecord(ctx); err != nil {
		return err
	}
	if err := p.publisher.LoadSecret(ctx); err != nil {
		return err
	}
	p.ledger, err = pools.ReadLedger(ctx, p.reader, p.client, p.tenant)
	return err
}
