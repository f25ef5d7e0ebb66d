package plugin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// emptyOf returns an empty object of a kind that the operator reads, or nil.
func emptyOf(kind schema.GroupVersionKind) client.Object {
	switch kind {
	case v2.GroupVersion.WithKind(v2.Kind):
		return &v2.Tenant{}
	case corev1.SchemeGroupVersion.WithKind("Secret"):
		return &corev1.Secret{}
	case corev1.SchemeGroupVersion.WithKind("ConfigMap"):
		return &corev1.ConfigMap{}
	}
	return nil
}

// dryRun has the API server apply the manifest without storing it, so that
// defaults, validation, webhooks and the merge with the live object are the real ones.
func (o *planOptions) dryRun(ctx context.Context, c client.Client, manifest *unstructured.Unstructured, into client.Object) error {
	what, result := manifest.GetKind()+" "+manifest.GetName(), manifest.DeepCopy()
	var err error
	if o.serverSide {
		err = c.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), client.DryRunAll, client.FieldOwner(o.fieldManager), client.ForceOwnership)
	} else {
		err = applyAsKubectl(ctx, c, result)
	}
	if err == nil {
		return runtime.DefaultUnstructuredConverter.FromUnstructured(result.Object, into)
	}
	refusal, isStatus := errors.AsType[*apierrors.StatusError](err)
	if _, isSecret := into.(*corev1.Secret); isSecret && isStatus {
		err = withoutValues(refusal.ErrStatus)
	} else if isStatus {
		err = errors.New(withoutObject(refusal.Error()))
	}
	if isStatus && (apierrors.IsInvalid(refusal) || apierrors.IsBadRequest(refusal)) {
		return &verdict{ExitStalled, fmt.Sprintf("the API server refuses %s: %v", what, err)}
	}
	return fmt.Errorf("dry run of %s: %w", what, err)
}

// applyAsKubectl removes the fields that the last kubectl apply set and the manifest lacks.
func applyAsKubectl(ctx context.Context, c client.Client, object *unstructured.Unstructured) error {
	strict := client.FieldValidation(metav1.FieldValidationStrict)
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	if err := c.Get(ctx, client.ObjectKeyFromObject(object), live); apierrors.IsNotFound(err) {
		return c.Create(ctx, object, client.DryRunAll, strict)
	} else if err != nil {
		return err
	}
	if object.GetAnnotations() == nil {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations") // It may be null.
	}
	// kubectl always sends its own annotation, so a manifest without any removes only those that it once had.
	last := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if err := unstructured.SetNestedField(object.Object, last, "metadata", "annotations", corev1.LastAppliedConfigAnnotation); err != nil {
		return errors.New("metadata.annotations is not a map")
	}
	wanted, errWanted := object.MarshalJSON()
	current, errCurrent := live.MarshalJSON()
	patch, errPatch := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(last), wanted, current)
	if errors.Join(errWanted, errCurrent, errPatch) != nil {
		return errors.New("the manifest cannot be merged with the annotation " + corev1.LastAppliedConfigAnnotation)
	}
	return c.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch), client.DryRunAll, strict)
}

var quotedPatch = regexp.MustCompile(`^.*?patch: Invalid value: "(?:[^"\\]|\\.)*": `)

// withoutObject cuts the whole patched object, with its settings, out of a refusal.
func withoutObject(message string) string { return quotedPatch.ReplaceAllString(message, "") }

// withoutValues keeps the fields of a refusal. Its message may quote the whole request.
func withoutValues(s metav1.Status) error {
	said := []string{fmt.Sprintf("%s (%d)", s.Reason, s.Code)}
	if s.Details != nil {
		for _, cause := range s.Details.Causes {
			said = append(said, fmt.Sprintf("%s: %s", cause.Field, cause.Type))
		}
	}
	return errors.New(strings.Join(said, ", ") + "; the rest of its answer is hidden, since it may quote a value. " +
		"Check your right to patch the Secret, that data is base64, and that stringData holds strings")
}
