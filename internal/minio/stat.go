package minio

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/google/uuid"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"
)

// Stat has MinIO look a version up, and drops the answer. If some drives lack the
// version, MinIO heals it about a second later. Nothing else heals an object whose
// key continues that of another with a slash, since MinIO never lists it.
func (c *Client) Stat(ctx context.Context, bucket, key string, version Version) error {
	region, err := c.region(ctx)
	if err != nil {
		return err
	}
	id := "null"
	if !version.IsNull() {
		id = uuid.UUID(version.ID).String()
	}
	address := c.admin.GetEndpointURL().String() + s3utils.EncodePath("/"+bucket+"/"+key) + "?" + url.Values{"versionId": {id}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, nil)
	if err != nil {
		return fmt.Errorf("look an object up: %w", WithoutURL(err))
	}
	request.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
	user, password := c.admin.GetAccessAndSecretKey()
	response, err := c.Endpoint.Transport.RoundTrip(signer.SignV4(*request, user, password, "", region))
	if err != nil {
		return fmt.Errorf("look an object up: %w", WithoutURL(err))
	}
	return response.Body.Close()
}

// region is what a call must be signed for, unless it is of the admin API. Every answer names it.
func (c *Client) region(ctx context.Context) (string, error) {
	response, err := c.get(ctx, "/minio/health/live", nil)
	if err != nil {
		return "", fmt.Errorf("ask for the region: %w", err)
	}
	return response.Header.Get("X-Amz-Bucket-Region"), response.Body.Close()
}
