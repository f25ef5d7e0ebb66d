// Package v1beta1 is the sts.min.io API. v1alpha1 is served too, with the same
// schema. The CRD is charts/lockstep/files/sts.min.io_policybindings.yaml.
package v1beta1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "sts.min.io", Version: "v1beta1"}

// AddToScheme registers PolicyBinding and PolicyBindingList.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &PolicyBinding{}, &PolicyBindingList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// PolicyBinding grants MinIO policies of a tenant in its namespace to a service account.
type PolicyBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PolicyBindingSpec   `json:"spec"`
	Status PolicyBindingStatus `json:"status,omitzero"`
}

// PolicyBindingList is a list of bindings.
type PolicyBindingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PolicyBinding `json:"items"`
}

// PolicyBindingSpec says who gets what.
type PolicyBindingSpec struct {
	Application Application `json:"application"`
	// Policies are names of policies in MinIO.
	Policies []string `json:"policies"`
	// Tenant is needed only where the namespace has several.
	Tenant string `json:"tenant,omitempty"`
}

// Application is a service account.
type Application struct {
	Namespace      string `json:"namespace"`
	ServiceAccount string `json:"serviceaccount"`
}

// PolicyBindingStatus says whether the binding can be used.
type PolicyBindingStatus struct {
	// CurrentState is the reason of the Ready condition.
	CurrentState string `json:"currentState"`
	// Usage stays empty. minio/operator's schema requires it.
	Usage      struct{}           `json:"usage"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DeepCopy returns a copy that shares nothing with b.
func (b *PolicyBinding) DeepCopy() *PolicyBinding {
	out := *b
	b.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Policies, out.Status.Conditions = slices.Clone(b.Spec.Policies), slices.Clone(b.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (b *PolicyBinding) DeepCopyObject() runtime.Object { return b.DeepCopy() }

// DeepCopyObject implements runtime.Object.
func (l *PolicyBindingList) DeepCopyObject() runtime.Object {
	out := &PolicyBindingList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopy()
	}
	return out
}
