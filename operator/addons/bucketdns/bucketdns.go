// Package bucketdns gives each bucket a name in the cluster's DNS. The operator
// makes the Services from MinIO's list of buckets, so pods need no right to any.
package bucketdns

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
)

const (
	// MaxServices bounds what those who may create buckets can put into the cluster.
	MaxServices = 1000
	featureName = "bucket-dns"
)

// Keeper keeps the Services of one tenant's buckets.
type Keeper struct {
	Client client.Client
	// Reader is uncached, and also sees Services that are not a tenant's.
	Reader        client.Reader
	Applier       *children.Applier
	Tenant        *v2.Tenant
	ClusterDomain string
	TLS           bool
}

// Keep makes the Services those of the given buckets. It returns a remark on
// the buckets that cannot have one: whoever made them cannot stall the tenant.
func (k Keeper) Keep(ctx context.Context, buckets []string) (remark string, err error) {
	ours, err := k.prune(ctx, buckets)
	if err != nil {
		return "", err
	}
	own := render.Services(k.Tenant, k.TLS, nil)
	// KES's Service may come later.
	reserved := []string{k.Tenant.KESServiceName()}
	var ports []corev1.ServicePort
	for _, svc := range own {
		reserved = append(reserved, svc.Name)
		if svc.Name == k.Tenant.MinIOServiceName() {
			ports = svc.Spec.Ports
		}
	}
	var without []string
	for _, bucket := range slices.Sorted(slices.Values(buckets)) {
		var why string
		switch {
		case len(validation.IsDNS1035Label(bucket)) > 0:
			why = "not a name for a Service"
		case slices.Contains(reserved, bucket):
			why = "name taken"
		case !ours[bucket] && len(ours) >= MaxServices:
			why = fmt.Sprintf("over the limit of %d", MaxServices)
		default:
			made, err := k.apply(ctx, k.service(bucket, ports), ours[bucket])
			if err != nil {
				return "", err
			}
			if made {
				ours[bucket] = true
				continue
			}
			why = "name taken"
		}
		without = append(without, bucket+" ("+why+")")
	}
	if without == nil {
		return "", nil
	}
	return "buckets without a Service: " + status.List(without), nil
}

// Remove deletes every Service that Keep made.
func (k Keeper) Remove(ctx context.Context) error {
	_, err := k.prune(ctx, nil)
	return err
}

// prune deletes our Services whose bucket is gone, and returns the names of the rest.
func (k Keeper) prune(ctx context.Context, buckets []string) (map[string]bool, error) {
	var live corev1.ServiceList
	labels := client.MatchingLabels{v2.TenantLabel: k.Tenant.Name, v2.FeatureLabel: featureName}
	if err := k.Client.List(ctx, &live, client.InNamespace(k.Tenant.Namespace), labels); err != nil {
		return nil, fmt.Errorf("list the buckets' Services: %w", err)
	}
	kept := map[string]bool{}
	for _, svc := range live.Items {
		if slices.Contains(buckets, svc.Name) {
			kept[svc.Name] = true
		} else if metav1.IsControlledBy(&svc, k.Tenant) {
			if err := k.Client.Delete(ctx, &svc, client.Preconditions{UID: &svc.UID}); client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("delete Service %s: %w", svc.Name, err)
			}
		}
	}
	return kept, nil
}

func (k Keeper) service(bucket string, ports []corev1.ServicePort) *corev1.Service {
	svc := &corev1.Service{ObjectMeta: render.Meta(k.Tenant, bucket), Spec: corev1.ServiceSpec{
		Type:         corev1.ServiceTypeExternalName,
		ExternalName: k.Tenant.MinIOServiceName() + "." + k.Tenant.BucketDomain(k.ClusterDomain),
	}}
	svc.Labels[v2.FeatureLabel] = featureName
	for _, port := range ports {
		port.NodePort = 0
		svc.Spec.Ports = append(svc.Spec.Ports, port)
	}
	return svc
}

// apply reports whether the bucket's name now leads to MinIO. Of Services that
// it did not make it takes over only minio/operator's, which lead there already.
func (k Keeper) apply(ctx context.Context, want *corev1.Service, ours bool) (bool, error) {
	var live corev1.Service
	if !ours {
		err := k.Reader.Get(ctx, client.ObjectKeyFromObject(want), &live)
		if client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("read Service %s: %w", want.Name, err)
		}
		if err == nil && !leadsTo(&live, want) {
			return false, nil
		}
	}
	err := k.Applier.Apply(ctx, want)
	if refusal, ok := errors.AsType[*children.Refusal](err); ok && refusal.Taken {
		return leadsTo(&live, want), nil
	}
	return err == nil, err
}

func leadsTo(live, want *corev1.Service) bool {
	return live.Spec.Type == corev1.ServiceTypeExternalName && strings.TrimSuffix(live.Spec.ExternalName, ".") == want.Spec.ExternalName
}
