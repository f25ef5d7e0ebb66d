package scrape

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Condition is the type of the Tenant's condition, and NoPrometheus its reason while nothing scrapes.
const (
	Condition    = "MetricsScraped"
	NoPrometheus = "NoPrometheus"
)

// Recheck is how long an answer stands. The Prometheus operator's kinds may not exist, so they are not watched.
const Recheck = 30 * time.Second

// Keeper serves one pass over one tenant.
type Keeper struct {
	Client client.Client
	// Reader is uncached.
	Reader        client.Reader
	Applier       *children.Applier
	Tenant        *v2.Tenant
	ClusterDomain string
	// Labels go on every ScrapeConfig, for a Prometheus to select it by.
	Labels map[string]string
	Memory *Memory
	Now    time.Time
}

// Memory spares the API server while nothing changes.
type Memory struct {
	wanted  [sha256.Size]byte
	checked time.Time
	outcome error
	// applied holds, by name, the wanted and the live object as of the last write.
	applied map[string]string
}

func (k Keeper) podHost(gen protocol.Content) string {
	return names.PodHost(gen.Pools[0].Pod(0), k.Tenant.Name, k.Tenant.Namespace, k.ClusterDomain)
}

// Keep has the servers scraped as they run under gen, the committed generation.
// It returns a finding if no Prometheus will do so.
func (k Keeper) Keep(ctx context.Context, gen protocol.Content) error {
	configs, err := k.configs(gen)
	if err != nil {
		return err
	}
	secret, err := k.secret(gen)
	if err != nil {
		return fmt.Errorf("sign the token for Prometheus: %w", err)
	}
	text, err := json.Marshal(configs)
	if err != nil {
		return err
	}
	wanted := sha256.Sum256(slices.Concat(text, secret.Data[tokenKey], secret.Data[caKey]))
	if k.Memory.wanted == wanted && k.Now.Sub(k.Memory.checked) < Recheck {
		return k.Memory.outcome
	}
	if err := k.Applier.Apply(ctx, secret); err != nil {
		return err
	}
	var outcome error
	switch err := k.keepConfigs(ctx, configs); {
	case isAbsent(err):
		outcome = status.Wait(NoPrometheus, "the cluster has no ScrapeConfig kind, so nothing scrapes MinIO; install the Prometheus operator, or use the token in Secret "+secret.Name)
	case err != nil:
		return err
	default:
		finding, err := k.findPrometheus(ctx, configs[0].Labels)
		if err != nil {
			return err
		}
		if finding != nil {
			outcome = finding
		}
	}
	k.Memory.wanted, k.Memory.checked, k.Memory.outcome = wanted, k.Now, outcome
	return outcome
}

// Remove deletes the ScrapeConfigs, and empties the Secret, which the operator may not delete.
func (k Keeper) Remove(ctx context.Context) error {
	*k.Memory = Memory{}
	if err := k.keepConfigs(ctx, nil); err != nil && !isAbsent(err) {
		return err
	}
	var secret corev1.Secret
	err := k.Reader.Get(ctx, client.ObjectKey{Namespace: k.Tenant.Namespace, Name: SecretName(k.Tenant)}, &secret)
	if err != nil || !metav1.IsControlledBy(&secret, k.Tenant) {
		return client.IgnoreNotFound(err)
	}
	return k.Applier.Apply(ctx, &corev1.Secret{ObjectMeta: render.Meta(k.Tenant, secret.Name)})
}

// isAbsent covers a kind that never existed, and one whose CRD has been deleted.
func isAbsent(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

func (k Keeper) keepConfigs(ctx context.Context, configs []Config) error {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(configKind.GroupVersion().WithKind(configKind.Kind + "List"))
	if err := k.Reader.List(ctx, &list, client.InNamespace(k.Tenant.Namespace)); err != nil {
		return fmt.Errorf("list ScrapeConfigs: %w", err)
	}
	live := map[string]*unstructured.Unstructured{}
	for i := range list.Items {
		live[list.Items[i].GetName()] = &list.Items[i]
	}
	for _, config := range configs {
		if err := k.apply(ctx, config, live[config.Name]); err != nil {
			return err
		}
		delete(live, config.Name)
	}
	for name, object := range live {
		if !metav1.IsControlledBy(object, k.Tenant) {
			continue
		}
		if err := k.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete ScrapeConfig %s: %w", name, err)
		}
	}
	return nil
}

func (k Keeper) apply(ctx context.Context, config Config, live *unstructured.Unstructured) error {
	text, err := json.Marshal(config)
	if err != nil {
		return err
	}
	state := func(uid types.UID, version string) string { return fmt.Sprint(uid, version, string(text)) }
	switch {
	case live == nil:
	case live.GetLabels()[v2.TenantLabel] != k.Tenant.Name:
		return &children.Refusal{Message: "ScrapeConfig " + config.Name + " exists and belongs to someone else", Taken: true}
	case k.Memory.applied[config.Name] == state(live.GetUID(), live.GetResourceVersion()):
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&config)
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{Object: fields}
	if err := k.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(names.FieldManager), client.ForceOwnership); err != nil {
		return fmt.Errorf("apply ScrapeConfig %s: %w", config.Name, err)
	}
	if k.Memory.applied == nil {
		k.Memory.applied = map[string]string{}
	}
	k.Memory.applied[config.Name] = state(object.GetUID(), object.GetResourceVersion())
	return nil
}
