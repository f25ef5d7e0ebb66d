package minio

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"

	"github.com/google/uuid"
	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"
)

// Stat has MinIO look a version up, and drops the answer. If some drives lack the
// version, MinIO heals it about a second later. Nothing else heals an object whose
// key continues that of another with a slash, since MinIO never lists it.
func (c *Client) Stat(ctx context.Context, bucket, key string, version Version) error {
	id := nullVersion
	if !version.IsNull() {
		id = uuid.UUID(version.ID).String()
	}
	response, err := c.s3(ctx, http.MethodHead, bucket+"/"+key, url.Values{"versionId": {id}})
	if err != nil {
		return fmt.Errorf("look an object up: %w", err)
	}
	return response.Body.Close()
}

// s3 sends a request of the S3 API as root. Agents make too few to pay for minio-go's client with their memory.
func (c *Client) s3(ctx context.Context, method, path string, query url.Values) (*http.Response, error) {
	region, err := c.Region(ctx)
	if err != nil {
		return nil, err
	}
	address := c.admin.GetEndpointURL().String() + s3utils.EncodePath("/"+path) + "?" + s3utils.QueryEncode(query)
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, WithoutURL(err)
	}
	request.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
	user, password := c.admin.GetAccessAndSecretKey()
	response, err := c.Endpoint.Transport.RoundTrip(signer.SignV4(*request, user, password, "", region))
	return response, WithoutURL(err)
}

// Region is what a call must be signed for, unless it is of the admin API. Every answer names it, if the servers have one.
func (c *Client) Region(ctx context.Context) (string, error) {
	if known := c.knownRegion.Load(); known != nil {
		return *known, nil
	}
	response, err := c.get(ctx, "/minio/health/live", nil)
	if err != nil {
		return "", fmt.Errorf("ask for the region: %w", err)
	}
	region := response.Header.Get("X-Amz-Bucket-Region")
	c.knownRegion.Store(&region)
	return region, response.Body.Close()
}

// s3Get turns a refusal into an error that has its code, and none of its words, which may name an object.
func (c *Client) s3Get(ctx context.Context, path string, query url.Values) (*http.Response, error) {
	response, err := c.s3(ctx, http.MethodGet, path, query)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	var refusal struct{ Code string }
	_ = xml.NewDecoder(response.Body).Decode(&refusal) // The status is enough without it.
	return nil, madmin.ErrorResponse{Code: refusal.Code, Message: fmt.Sprintf("MinIO answers %d %.40s", response.StatusCode, refusal.Code)}
}
