// Package provision keeps a tenant's policies, users and buckets as its spec states them.
// It judges by what MinIO has, and it deletes no policy, user, bucket or object.
package provision

import (
	"errors"
	"net/http"
	"slices"
	"time"

	s3 "github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Refused is the reason of an entry that only its owner can fix.
const Refused = "NotProvisioned"

// fault is what is wrong with one entry of the spec.
type fault string

func (f fault) Error() string { return string(f) }

// Keeper makes one series of calls to one server.
type Keeper struct {
	Server servers.Admin
	// Running is what that server runs.
	Running protocol.Content
	Events  status.Events
	Clock   func() time.Time
}

func isFault(err error) bool { return errors.As(err, new(fault)) }

// isRefusal reports that MinIO has turned a call down, and will do so again.
func isRefusal(err error) bool {
	if response, ok := errors.AsType[s3.ErrorResponse](err); ok {
		// MinIO answers 501 for encryption without a key, and 404 for a key that its key server lacks.
		return slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusConflict, http.StatusNotImplemented}, response.StatusCode)
	}
	return minio.IsUserRefused(err)
}
