// Package provision creates a tenant's users and buckets. It judges by what
// MinIO has, never by what was done before, and it deletes nothing.
package provision

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/status"
)

// Refused is the reason of a user or bucket that only its owner can mend.
const Refused = "NotProvisioned"

// Server is one of the tenant's MinIO servers.
type Server interface {
	User(ctx context.Context, name string, ldap bool) (minio.User, error)
	HasPassword(ctx context.Context, name, password string) (bool, error)
	SetPassword(ctx context.Context, name, password string) error
	AttachPolicy(ctx context.Context, name, policy string, ldap bool) error
	Buckets(ctx context.Context) ([]string, error)
	MakeBucket(ctx context.Context, name, region string, objectLock bool) error
	HasObjectLock(ctx context.Context, name string) (bool, error)
}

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
