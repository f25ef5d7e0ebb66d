// Package record maps the protocol's record onto a ConfigMap.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// ErrMissing marks a ConfigMap that counts as no record (rule 4). The operator
// deletes it and makes a new one; a UID is never used for two histories.
var ErrMissing = errors.New("the record counts as missing")

// Read returns the record in a ConfigMap, which must still have its managed
// fields. It takes that in two parts, because the agent does without core/v1.
func Read(cm metav1.Object, data map[string]string) (protocol.Record, error) {
	rec, err := protocol.DecodeRecord([]byte(data[names.RecordKey]))
	switch {
	case errors.Is(err, protocol.ErrNewerVersion):
		return protocol.Record{}, err
	case err != nil:
		return protocol.Record{}, fmt.Errorf("%w: %w", ErrMissing, err)
	case rec.UID != string(cm.GetUID()):
		return protocol.Record{}, fmt.Errorf("%w: it is a copy of another object", ErrMissing)
	case !slices.ContainsFunc(cm.GetManagedFields(), weWroteRecord):
		return protocol.Record{}, fmt.Errorf("%w: someone else overwrote it", ErrMissing)
	}
	rec.Stamp = cm.GetResourceVersion()
	return rec, nil
}

// The API server takes a field from its manager when another changes it. That
// exposes old content written back under the same UID.
func weWroteRecord(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == names.FieldManager && entry.FieldsV1 != nil &&
		strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+names.RecordKey+`"`)
}

// Patch returns the merge patch that stores rec, and that conflicts unless the
// ConfigMap is still at rec.Stamp. Send it as names.FieldManager.
func Patch(rec protocol.Record) ([]byte, error) {
	if rec.Stamp == "" {
		return nil, errors.New("a record without a stamp cannot be compared and swapped")
	}
	metadata := metav1.ObjectMeta{ResourceVersion: rec.Stamp}
	rec.Stamp = ""
	data, err := rec.Encode()
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Data     map[string]string `json:"data"`
	}{metadata, map[string]string{names.RecordKey: string(data)}})
}
