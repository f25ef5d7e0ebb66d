package minio

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// ErrNoSuchPolicy says that MinIO has no policy of that name.
var ErrNoSuchPolicy = errors.New("MinIO has no such policy")

// PolicyDocument returns the JSON of a named policy.
func (c *Client) PolicyDocument(ctx context.Context, name string) ([]byte, error) {
	info, err := c.admin.InfoCannedPolicyV2(ctx, name)
	if adminCode(err) == "XMinioAdminNoSuchPolicy" {
		return nil, ErrNoSuchPolicy
	}
	if err != nil {
		return nil, fmt.Errorf("read policy %s: %w", name, err)
	}
	return info.Policy, nil
}

// Session is temporary credentials.
type Session struct {
	AccessKey, SecretKey, Token string
	Expires                     time.Time
}

// PolicyRefused is MinIO's objection to a session policy.
type PolicyRefused struct{ Cause string }

func (e *PolicyRefused) Error() string { return "MinIO refuses the policy: " + e.Cause }

// NewSession returns temporary credentials of root that only policy limits.
func (c *Client) NewSession(ctx context.Context, policy string, lifetime time.Duration) (Session, error) {
	if policy == "" {
		return Session{}, errors.New("a session without a policy would be root")
	}
	web := &http.Client{
		Transport:     withContext{ctx, c.Endpoint.Transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	endpoint := c.admin.GetEndpointURL().String()
	region, err := c.region(ctx)
	if err != nil {
		return Session{}, err
	}
	user, password := c.admin.GetAccessAndSecretKey()
	role := credentials.STSAssumeRole{Client: web, STSEndpoint: endpoint, Options: credentials.STSAssumeRoleOptions{
		AccessKey: user, SecretKey: password, Policy: policy, DurationSeconds: int(lifetime.Seconds()), Location: region,
	}}
	value, err := role.RetrieveWithCredContext(nil)
	if response, ok := errors.AsType[credentials.ErrorResponse](err); ok && response.STSError.Code == "InvalidParameterValue" {
		return Session{}, &PolicyRefused{response.STSError.Message}
	}
	if err != nil {
		return Session{}, fmt.Errorf("assume a role: %w", err)
	}
	return Session{value.AccessKeyID, value.SecretAccessKey, value.SessionToken, value.Expiration}, nil
}

type withContext struct {
	ctx  context.Context
	next http.RoundTripper
}

func (w withContext) RoundTrip(request *http.Request) (*http.Response, error) {
	return w.next.RoundTrip(request.WithContext(w.ctx))
}
