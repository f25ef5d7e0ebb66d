// Package provision creates a tenant's users and buckets. It judges by what
// MinIO has, never by what was done before, and it deletes nothing.
package provision

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	s3 "github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/status"
)

// Refused is the reason of a user or bucket that only its owner can fix.
const Refused = "NotProvisioned"

// fault is what is wrong with one entry of the spec.
type fault string

func (f fault) Error() string { return string(f) }

// each keeps every entry, so that a bad one costs no other. It gives up only
// on a server that fails, which would fail the rest too.
func each[T any](entries []T, describe func(T) string, keep func(T) error) error {
	var faults []string
	for _, entry := range entries {
		switch err := keep(entry); {
		case err == nil:
		case isFault(err):
			faults = append(faults, describe(entry)+": "+err.Error())
		case isRefusal(err):
			faults = append(faults, describe(entry)+": MinIO refuses: "+err.Error())
		default:
			return fmt.Errorf("%s: %w", describe(entry), err)
		}
	}
	if faults != nil {
		return status.Stall(Refused, strings.Join(faults, "; "))
	}
	return nil
}

func isFault(err error) bool { return errors.As(err, new(fault)) }

// isRefusal reports that MinIO has turned a call down, and will do so again.
func isRefusal(err error) bool {
	if response, ok := errors.AsType[s3.ErrorResponse](err); ok {
		return response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusForbidden
	}
	return minio.IsUserRefused(err)
}
