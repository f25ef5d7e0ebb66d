package provision

import (
	"context"
	"errors"
	"net/http"

	s3 "github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

// server adds the S3 API, which agents have no use for, to the admin API.
type server struct {
	*minio.Client
	s3 *s3.Client
}

// Dial returns the server at address; see minio.NewClient.
func Dial(address, serverName string, gen protocol.Content) (Server, error) {
	admin, err := minio.NewClient(address, serverName, gen)
	if err != nil {
		return nil, err
	}
	e := admin.Endpoint
	api, err := s3.New(e.Address, &s3.Options{Creds: e.Root, Secure: e.Secure, Transport: e.Transport, BucketLookup: s3.BucketLookupPath, MaxRetries: 1})
	return server{admin, api}, err
}

func (s server) Buckets(ctx context.Context) ([]string, error) {
	buckets, err := s.s3.ListBuckets(ctx)
	names := make([]string, len(buckets))
	for i, bucket := range buckets {
		names[i] = bucket.Name
	}
	return names, err
}

func (s server) MakeBucket(ctx context.Context, name, region string, objectLock bool) error {
	err := s.s3.MakeBucket(ctx, name, s3.MakeBucketOptions{Region: region, ObjectLocking: objectLock})
	if s3.ToErrorResponse(err).Code == "BucketAlreadyOwnedByYou" {
		return nil
	}
	return err
}

func (s server) HasObjectLock(ctx context.Context, name string) (bool, error) {
	state, _, _, _, err := s.s3.GetObjectLockConfig(ctx, name)
	if s3.ToErrorResponse(err).Code == "ObjectLockConfigurationNotFoundError" {
		return false, nil
	}
	return state == "Enabled", err
}

// isRefusal reports that MinIO has turned a call down, and will do so again.
func isRefusal(err error) bool {
	if response, ok := errors.AsType[s3.ErrorResponse](err); ok {
		return response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusForbidden
	}
	return minio.IsUserRefused(err)
}
