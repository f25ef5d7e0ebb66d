package kube

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// These are the fields of core/v1 that an agent uses. To import that package
// would add megabytes to a process that runs beside each server.

// The types of an event.
const (
	Normal  = "Normal"
	Warning = "Warning"
)

var coreV1 = schema.GroupVersion{Version: "v1"}

type pod struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		NodeName string `json:"nodeName"`
	} `json:"spec"`
}

type configMap struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Data     map[string]string `json:"data"`
}

type event struct {
	Metadata       metav1.ObjectMeta `json:"metadata"`
	InvolvedObject reference         `json:"involvedObject"`
	Type           string            `json:"type"`
	Reason         string            `json:"reason"`
	Message        string            `json:"message"`
	Source         source            `json:"source"`
	FirstTimestamp metav1.Time       `json:"firstTimestamp"`
	LastTimestamp  metav1.Time       `json:"lastTimestamp"`
	Count          int               `json:"count"`
}

type reference struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
}

type source struct {
	Component string `json:"component"`
}

func (p *pod) DeepCopyObject() runtime.Object {
	return &pod{p.TypeMeta, *p.Metadata.DeepCopy(), p.Spec}
}

func (c *configMap) DeepCopyObject() runtime.Object {
	return &configMap{c.TypeMeta, *c.Metadata.DeepCopy(), maps.Clone(c.Data)}
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(coreV1.WithKind("Pod"), &pod{})
	scheme.AddKnownTypeWithName(coreV1.WithKind("ConfigMap"), &configMap{})
	metav1.AddToGroupVersion(scheme, coreV1)
	return scheme
}
