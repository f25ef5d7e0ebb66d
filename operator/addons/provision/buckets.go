package provision

import (
	"context"
	"fmt"
	"slices"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
)

// ListBuckets lists the buckets that exist. It stalls if root may not.
func ListBuckets(ctx context.Context, server servers.Admin) ([]string, error) {
	existing, err := server.Buckets(ctx)
	switch {
	case isRefusal(err):
		return nil, status.Stall(Refused, "MinIO does not let the root user list the buckets: "+err.Error())
	case err != nil:
		return nil, fmt.Errorf("list the buckets: %w", err)
	}
	return existing, nil
}

// KeepBuckets creates the buckets that are missing. It alters none that exists.
func KeepBuckets(ctx context.Context, server servers.Admin, buckets []v2.Bucket, events status.Events) error {
	existing, err := ListBuckets(ctx, server)
	if err != nil {
		return err
	}
	describe := func(b v2.Bucket) string { return fmt.Sprintf("spec.buckets: %q", b.Name) }
	return each(buckets, describe, func(b v2.Bucket) error {
		if !slices.Contains(existing, b.Name) {
			if err := s3utils.CheckValidBucketNameStrict(b.Name); err != nil {
				return fault(err.Error())
			}
			if err := server.MakeBucket(ctx, b.Name, b.Region, b.ObjectLock); err != nil {
				return err
			}
			existing = append(existing, b.Name)
			events.Normal("BucketCreated", "created bucket "+b.Name)
		}
		if !b.ObjectLock {
			return nil
		}
		locks, err := server.HasObjectLock(ctx, b.Name)
		if err == nil && !locks {
			return fault("it exists without object lock, and Lockstep alters no bucket; remove objectLock, or name a new bucket")
		}
		return err
	})
}
