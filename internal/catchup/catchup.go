// Package catchup is how the operator asks agents to heal recent writes, and how
// they answer. Both are annotations of the agent's pod, and name no object.
package catchup

import (
	"encoding/json"
	"time"

	"lockstep.local/lockstep/internal/minio"
)

// The operator writes the first, and the agent the second.
const (
	RequestAnnotation = "lockstep/catch-up"
	StatusAnnotation  = "lockstep/catch-up-status"
)

// Version is that of both formats.
const Version = 1

// Request asks an agent to find the objects that were written to some of its
// drives since a time, and to heal those that any drive of the set has missed.
type Request struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Start is that of the agent's Status. After another start the request is void.
	Start string `json:"start"`
	// Both times are by the operator's clock. Issued shows whether the agent's is behind.
	Since  time.Time `json:"since"`
	Issued time.Time `json:"issued"`
	Walks  []Walk    `json:"walks"`
	// ForAudit also asks for all that an audit cannot reach, however old.
	ForAudit bool `json:"forAudit,omitempty"`
}

// Walk is the part of a Request that concerns one erasure set.
type Walk struct {
	// Drive is the index, among the pod's drives, of the one to look through.
	Drive int `json:"drive"`
	// Whole holds the set's drives that should have every object, and Agents those of them whose agent can tell what they have.
	Whole  minio.Positions `json:"whole"`
	Agents minio.Positions `json:"agents"`
}

// Status is what an agent says of its server and of the last Request. The
// agents of the first release write none, and cannot catch up.
type Status struct {
	Version int `json:"version"`
	// Start changes each time that the pod's MinIO is seen to have started. It is "" before the first.
	Start string `json:"start,omitempty"`
	ID    string `json:"id,omitempty"`
	Done  bool   `json:"done,omitempty"`
	// Checked counts the objects that were written since, Healed those that a drive had missed, and Failed those that one still lacks.
	Checked int64 `json:"checked,omitempty"`
	Healed  int64 `json:"healed,omitempty"`
	Failed  int64 `json:"failed,omitempty"`
	// Problem says why the work stands still.
	Problem string `json:"problem,omitempty"`
	// Found says, by the index of a drive, where the shards of the checked objects are now.
	Found map[int]minio.Audit `json:"found,omitempty"`
}

// Encode returns the annotation's value.
func Encode[T Request | Status](value T) string {
	text, _ := json.Marshal(value) // Both hold only what always encodes.
	return string(text)
}

// RequestOf returns false if a pod's annotations hold none that this release knows.
func RequestOf(annotations map[string]string) (Request, bool) {
	var r Request
	err := json.Unmarshal([]byte(annotations[RequestAnnotation]), &r)
	return r, err == nil && r.Version == Version
}

// StatusOf returns false if a pod's annotations hold none that this release knows.
func StatusOf(annotations map[string]string) (Status, bool) {
	var s Status
	if err := json.Unmarshal([]byte(annotations[StatusAnnotation]), &s); err != nil || s.Version != Version {
		return Status{}, false
	}
	return s, true
}
