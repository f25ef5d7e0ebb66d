package scrape

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/operator/status"
)

// prometheus is what decides which ScrapeConfigs a Prometheus or PrometheusAgent takes.
type prometheus struct {
	Spec struct {
		// Nil selects none.
		Configs *metav1.LabelSelector `json:"scrapeConfigSelector"`
		// Nil selects its own namespace.
		Namespaces *metav1.LabelSelector `json:"scrapeConfigNamespaceSelector"`
	} `json:"spec"`
}

// findPrometheus returns a finding unless some Prometheus, in any namespace,
// selects objects with these labels. An operator that may not look assumes so.
func (k Keeper) findPrometheus(ctx context.Context, has labels.Set) (*status.Finding, error) {
	var refusals []string
	for _, kind := range []schema.GroupVersionKind{{Group: group, Version: "v1", Kind: "Prometheus"}, {Group: group, Version: "v1alpha1", Kind: "PrometheusAgent"}} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		switch err := k.Reader.List(ctx, &list); {
		case apierrors.IsForbidden(err):
			return nil, nil
		case err != nil && !isAbsent(err):
			return nil, fmt.Errorf("list objects of kind %s: %w", kind.Kind, err)
		}
		for _, item := range list.Items {
			why, err := k.refusal(ctx, &item, has)
			if err != nil || why == "" {
				return nil, err
			}
			refusals = append(refusals, fmt.Sprintf("%s %s/%s %s", kind.Kind, item.GetNamespace(), item.GetName(), why))
		}
	}
	if refusals == nil {
		return status.Wait(NoPrometheus, "the cluster has no Prometheus or PrometheusAgent, so nothing scrapes MinIO yet"), nil
	}
	return status.Wait(NoPrometheus, "no Prometheus selects the tenant's ScrapeConfigs: "+status.List(refusals)+
		". Widen its selectors, or put the labels that it wants into the chart's monitoring.labels"), nil
}

// refusal says why a Prometheus leaves the tenant's ScrapeConfigs out, or is "".
func (k Keeper) refusal(ctx context.Context, object *unstructured.Unstructured, has labels.Set) (string, error) {
	var p prometheus
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &p); err != nil {
		return "", fmt.Errorf("read %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	switch {
	case p.Spec.Configs == nil:
		return "has no scrapeConfigSelector", nil
	case !selects(p.Spec.Configs, has):
		return "wants the labels " + metav1.FormatLabelSelector(p.Spec.Configs), nil
	case p.Spec.Namespaces == nil && object.GetNamespace() != k.Tenant.Namespace:
		return "has no scrapeConfigNamespaceSelector", nil
	case p.Spec.Namespaces == nil:
		return "", nil
	}
	var namespace corev1.Namespace
	switch err := k.Reader.Get(ctx, client.ObjectKey{Name: k.Tenant.Namespace}, &namespace); {
	case apierrors.IsForbidden(err):
	case err != nil:
		return "", fmt.Errorf("read the namespace's labels: %w", err)
	case !selects(p.Spec.Namespaces, namespace.Labels):
		return "wants namespaces with the labels " + metav1.FormatLabelSelector(p.Spec.Namespaces), nil
	}
	return "", nil
}

func selects(selector *metav1.LabelSelector, has labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(has)
}
