package servers

import (
	"context"

	s3 "github.com/minio/minio-go/v7"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

// Admin is all that the operator asks of one MinIO server, as root.
type Admin interface {
	Instances(ctx context.Context) ([]minio.Instance, error)
	Storage(ctx context.Context) (minio.Storage, error)
	SeenDrives(ctx context.Context) (minio.View, error)

	SkipsHealing(ctx context.Context, pool int) (bool, error)
	StartHeal(ctx context.Context, target minio.HealTarget) (minio.HealRun, error)
	PollHeal(ctx context.Context, run minio.HealRun) (minio.HealRun, error)
	StopHeal(ctx context.Context, target minio.HealTarget) error

	Pools(ctx context.Context) ([]minio.PoolState, error)
	StartDrain(ctx context.Context, argument string) error
	CancelDrain(ctx context.Context, argument string) error
	StoredBytes(ctx context.Context) (uint64, error)
	Build(ctx context.Context) (minio.Build, error)
	Uploading(ctx context.Context) (bool, error)
	OpenUploads(ctx context.Context, pool int) (int, error)
	BucketSettings(ctx context.Context) ([]Bucket, error)
	SystemHolding(ctx context.Context, pool int) (minio.Holding, error)
	ScanBucket(ctx context.Context, pool int, bucket, after string) (Page, error)
	WatchDrain(ctx context.Context, pool int, moving func(pastSystem bool) (more bool)) <-chan error
	WatchChanges(ctx context.Context, changed func(bucket string, exposes minio.Loss)) <-chan error

	AwaitIAM(ctx context.Context) error
	User(ctx context.Context, name string, ldap bool) (minio.User, error)
	HasPassword(ctx context.Context, name, password string) (bool, error)
	SetPassword(ctx context.Context, name, password string) error
	SetPolicies(ctx context.Context, name string, policies []string, ldap bool) error
	SetEnabled(ctx context.Context, name string, enabled bool) error
	PolicyDocument(ctx context.Context, name string) ([]byte, error)
	AddPolicy(ctx context.Context, name, document string) error

	Buckets(ctx context.Context) ([]string, error)
	MakeBucket(ctx context.Context, name, region string, objectLock bool) error
	HasObjectLock(ctx context.Context, name string) (bool, error)
	Region(ctx context.Context) (string, error)
	ReadSettings(ctx context.Context, bucket string, stated v2.BucketSettings) (v2.BucketSettings, error)
	WriteSettings(ctx context.Context, bucket string, stated v2.BucketSettings) error
}

// Dialer returns a client of the server at an address. It opens no connection.
type Dialer func(address, serverName string, gen protocol.Content) (Admin, error)

// server adds the client of the S3 API, which agents do without, to the admin API.
type server struct {
	*minio.Client
	s3 *s3.Client
}

// Dial is the Dialer of real servers; see minio.NewClient.
func Dial(address, serverName string, gen protocol.Content) (Admin, error) {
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
