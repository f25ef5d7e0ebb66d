package watch

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheCacheHoldsNoSecret(t *testing.T) {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "config"}}
	object.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "MINIO_ROOT_PASSWORD=hunter2"}
	if kept, err := keepOnlyName(object); err != nil || strings.Contains(fmt.Sprint(kept), "hunter2") || object.Name != "config" {
		t.Errorf("the cache keeps %v, %v", kept, err)
	}
}
