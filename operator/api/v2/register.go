// Package v2 is the minio.min.io/v2 API: minio/operator's Tenant, with the
// fields that it once had and the ones that Lockstep adds.
//
// +kubebuilder:object:generate=true
// +groupName=minio.min.io
package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Descriptions are left out of the CRD: those of the embedded Kubernetes types
// would take it past the 256 KiB that kubectl apply can handle.

// Kind is the kind of a Tenant.
const Kind = "Tenant"

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "minio.min.io", Version: "v2"}

// AddToScheme registers Tenant and TenantList.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Tenant{}, &TenantList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
