package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	s3 "github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/lifecycle"
	"github.com/minio/minio-go/v7/pkg/policy"
	"github.com/minio/minio-go/v7/pkg/sse"
	"k8s.io/apimachinery/pkg/api/resource"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// These stand for what the Tenant cannot state, and so differ from all that it can.
const otherPolicy v2.Anonymous = "custom"

var otherRule = v2.LifecycleRule{ExpirationDays: -1}

var anonymousPolicies = map[v2.Anonymous]policy.BucketPolicy{
	v2.AnonymousDownload: policy.BucketPolicyReadOnly, v2.AnonymousUpload: policy.BucketPolicyWriteOnly, v2.AnonymousPublic: policy.BucketPolicyReadWrite,
}

// ReadSettings takes one call for each setting that is stated, and leaves the others out.
func (s server) ReadSettings(ctx context.Context, bucket string, stated v2.BucketSettings) (live v2.BucketSettings, err error) {
	if stated.Versioning != "" {
		var versioning s3.BucketVersioningConfiguration
		versioning, err = s.s3.GetBucketVersioning(ctx, bucket)
		live.Versioning = v2.Versioning(versioning.Status)
	}
	if stated.Quota != nil && err == nil {
		var size uint64
		size, err = s.Quota(ctx, bucket)
		live.Quota = resource.NewQuantity(int64(size), resource.BinarySI)
	}
	if stated.Lifecycle != nil && err == nil {
		live.Lifecycle, err = s.lifecycle(ctx, bucket)
	}
	if stated.Encryption != nil && err == nil {
		live.Encryption, err = s.encryption(ctx, bucket)
	}
	if stated.Anonymous != "" && err == nil {
		live.Anonymous, err = s.anonymous(ctx, bucket)
	}
	return live, err
}

func (s server) lifecycle(ctx context.Context, bucket string) (rules []v2.LifecycleRule, _ error) {
	config, err := s.s3.GetBucketLifecycle(ctx, bucket)
	if s3.ToErrorResponse(err).Code == "NoSuchLifecycleConfiguration" {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, live := range config.Rules {
		rule := v2.LifecycleRule{
			Prefix: live.RuleFilter.Prefix, ExpirationDays: int32(live.Expiration.Days), ExpireDeleteMarkers: live.Expiration.DeleteMarker.IsEnabled(),
			NoncurrentExpirationDays: int32(live.NoncurrentVersionExpiration.NoncurrentDays), KeepNoncurrentVersions: int32(live.NoncurrentVersionExpiration.NewerNoncurrentVersions),
		}
		has, _ := json.Marshal(live) // A rule that was decoded always encodes.
		if stated, _ := json.Marshal(ruleOf(rule, live.ID)); string(stated) != string(has) {
			rule = otherRule
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func ruleOf(rule v2.LifecycleRule, id string) lifecycle.Rule {
	return lifecycle.Rule{
		ID: id, Status: "Enabled", RuleFilter: lifecycle.Filter{Prefix: rule.Prefix},
		Expiration: lifecycle.Expiration{Days: lifecycle.ExpirationDays(rule.ExpirationDays), DeleteMarker: lifecycle.ExpireDeleteMarker(rule.ExpireDeleteMarkers)},
		NoncurrentVersionExpiration: lifecycle.NoncurrentVersionExpiration{
			NoncurrentDays: lifecycle.ExpirationDays(rule.NoncurrentExpirationDays), NewerNoncurrentVersions: int(rule.KeepNoncurrentVersions),
		},
	}
}

func (s server) encryption(ctx context.Context, bucket string) (*v2.BucketEncryption, error) {
	config, err := s.s3.GetBucketEncryption(ctx, bucket)
	switch {
	case err != nil && s3.ToErrorResponse(err).Code != "ServerSideEncryptionConfigurationNotFoundError":
		return nil, err
	case err != nil, len(config.Rules) == 0:
		return &v2.BucketEncryption{Type: v2.EncryptionNone}, nil
	case config.Rules[0].Apply.SSEAlgorithm == "AES256":
		return &v2.BucketEncryption{Type: v2.EncryptionS3}, nil
	}
	return &v2.BucketEncryption{Type: v2.EncryptionKMS, Key: config.Rules[0].Apply.KmsMasterKeyID}, nil
}

func (s server) anonymous(ctx context.Context, bucket string) (v2.Anonymous, error) {
	document, err := s.s3.GetBucketPolicy(ctx, bucket)
	if err != nil || strings.TrimSpace(document) == "" {
		return v2.AnonymousNone, err
	}
	for access := range anonymousPolicies {
		if minio.SamePolicy([]byte(document), []byte(anonymousPolicy(bucket, access))) {
			return access, nil
		}
	}
	return otherPolicy, nil
}

// anonymousPolicy is "" for none, which deletes the bucket's policy.
func anonymousPolicy(bucket string, access v2.Anonymous) string {
	if access == v2.AnonymousNone {
		return ""
	}
	document, _ := json.Marshal(policy.BucketAccessPolicy{Version: "2012-10-17", Statements: policy.SetPolicy(nil, anonymousPolicies[access], bucket, "")}) // It holds only strings.
	return string(document)
}

// WriteSettings sets those that are stated, and stops at the first that fails.
func (s server) WriteSettings(ctx context.Context, bucket string, stated v2.BucketSettings) (err error) {
	if stated.Versioning != "" {
		err = s.s3.SetBucketVersioning(ctx, bucket, s3.BucketVersioningConfiguration{Status: string(stated.Versioning)})
	}
	if stated.Quota != nil && err == nil {
		err = s.SetQuota(ctx, bucket, uint64(stated.Quota.Value()))
	}
	if stated.Lifecycle != nil && err == nil {
		config := lifecycle.NewConfiguration()
		for i, rule := range stated.Lifecycle {
			config.Rules = append(config.Rules, ruleOf(rule, fmt.Sprint("lockstep-", i)))
		}
		err = s.s3.SetBucketLifecycle(ctx, bucket, config)
	}
	switch e := stated.Encryption; {
	case e == nil || err != nil:
	case e.Type == v2.EncryptionNone:
		err = s.s3.RemoveBucketEncryption(ctx, bucket)
	case e.Type == v2.EncryptionS3:
		err = s.s3.SetBucketEncryption(ctx, bucket, sse.NewConfigurationSSES3())
	default:
		err = s.s3.SetBucketEncryption(ctx, bucket, sse.NewConfigurationSSEKMS(e.Key))
	}
	if stated.Anonymous != "" && err == nil {
		err = s.s3.SetBucketPolicy(ctx, bucket, anonymousPolicy(bucket, stated.Anonymous))
	}
	return err
}
