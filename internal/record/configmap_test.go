package record

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// stored is the ConfigMap after the API server has taken the patch for rec.
func stored(t *testing.T, rec protocol.Record) *corev1.ConfigMap {
	t.Helper()
	patch, err := Patch(rec)
	if err != nil {
		t.Fatal(err)
	}
	var cm corev1.ConfigMap
	if err := json.Unmarshal(patch, &cm); err != nil {
		t.Fatal(err)
	}
	cm.UID = "uid"
	cm.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: names.FieldManager, FieldsV1: metav1.NewFieldsV1(`{"f:data":{"f:record.json":{}}}`)}}
	return &cm
}

func TestAPatchComparesAndReadsBack(t *testing.T) {
	rec := protocol.NewRecord("uid", "41", []string{"t-a-0"})
	cm := stored(t, rec)
	if got, err := Read(cm, cm.Data); err != nil || !reflect.DeepEqual(got, rec) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if _, err := Patch(protocol.NewRecord("uid", "", nil)); err == nil {
		t.Fatal("a write without a stamp would overwrite anything")
	}
}

func TestWhatCountsAsMissing(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*corev1.ConfigMap)
		want  error
	}{
		"restored under a new UID": {func(cm *corev1.ConfigMap) { cm.UID = "other" }, ErrMissing},
		"overwritten by a person":  {func(cm *corev1.ConfigMap) { cm.ManagedFields[0].Manager = "kubectl-replace" }, ErrMissing},
		"emptied":                  {func(cm *corev1.ConfigMap) { cm.Data = nil }, ErrMissing},
		"voided":                   {func(cm *corev1.ConfigMap) { *cm = *stored(t, protocol.Record{Stamp: "1"}) }, ErrMissing},
		"from a later release":     {func(cm *corev1.ConfigMap) { cm.Data[names.RecordKey] = `{"version":2}` }, protocol.ErrNewerVersion},
	} {
		cm := stored(t, protocol.NewRecord("uid", "1", nil))
		c.spoil(cm)
		if _, err := Read(cm, cm.Data); !errors.Is(err, c.want) || errors.Is(err, ErrMissing) != errors.Is(c.want, ErrMissing) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
