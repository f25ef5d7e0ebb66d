package minio

import (
	"context"

	"github.com/minio/madmin-go/v3"
)

// Quota returns a bucket's quota in bytes, or 0.
func (c *Client) Quota(ctx context.Context, bucket string) (uint64, error) {
	quota, err := c.admin.GetBucketQuota(ctx, bucket)
	if adminCode(err) == "XMinioAdminNoSuchQuotaConfiguration" {
		return 0, nil
	}
	if quota.Size == 0 {
		return quota.Quota, WithoutURL(err)
	}
	return quota.Size, WithoutURL(err)
}

// SetQuota takes 0 for none. Older releases read only the first of the two fields.
func (c *Client) SetQuota(ctx context.Context, bucket string, size uint64) error {
	quota := madmin.BucketQuota{}
	if size > 0 {
		quota = madmin.BucketQuota{Quota: size, Size: size, Type: madmin.HardQuota}
	}
	return WithoutURL(c.admin.SetBucketQuota(ctx, bucket, &quota))
}
