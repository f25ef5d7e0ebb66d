// Package v1beta1 is the sts.min.io API. v1alpha1 is served too, with the same
// schema. The CRD is charts/lockstep/files/sts.min.io_policybindings.yaml.
//
// +kubebuilder:object:generate=true
package v1beta1

import (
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
//
// +kubebuilder:object:root=true
type PolicyBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PolicyBindingSpec   `json:"spec"`
	Status PolicyBindingStatus `json:"status,omitzero"`
}

// PolicyBindingList is a list of bindings.
//
// +kubebuilder:object:root=true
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
	// Tenant is the tenant that the binding was found to mean. Without spec.tenant it never means another.
	Tenant string `json:"tenant,omitempty"`
	// Usage stays empty. minio/operator's schema requires it.
	Usage      struct{}           `json:"usage"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
