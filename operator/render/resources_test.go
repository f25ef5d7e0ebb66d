package render

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestDefaultResourcesOutdateNoPodAndYieldToTheTenants(t *testing.T) {
	withDefaults := options
	withDefaults.Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}
	for overlay, want := range map[string]string{
		``: "32Mi",
		`spec: {sideCars: {resources: {requests: {memory: 1Gi}}}}`: "1Gi",
		`spec: {sideCars: {resources: {}}}`:                        "0",
	} {
		tenant := load(t, "minimal", overlay)
		set := StatefulSet(tenant, tenant.NamedPools()[0], "minio:1", withDefaults, nil)
		if hashOf(set) != hashOf(firstSet(tenant)) {
			t.Errorf("%q: the defaults move the hash", overlay)
		}
		for _, c := range set.Spec.Template.Spec.InitContainers {
			if got := c.Resources.Requests.Memory().String(); got != want {
				t.Errorf("%q: container %s requests %s, want %s", overlay, c.Name, got, want)
			}
		}
	}
}
