package minio

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// ErrNoSuchPolicy says that MinIO has no policy of that name.
var ErrNoSuchPolicy = errors.New("MinIO has no such policy")

// PolicyDocument returns the JSON of a named policy.
func (c *Client) PolicyDocument(ctx context.Context, name string) ([]byte, error) {
	// MinIO reads the name as a list, and fails unless that has one entry.
	if strings.TrimSpace(name) == "" || strings.Contains(name, ",") {
		return nil, ErrNoSuchPolicy
	}
	info, err := c.admin.InfoCannedPolicyV2(ctx, name)
	if adminCode(err) == "XMinioAdminNoSuchPolicy" {
		return nil, ErrNoSuchPolicy
	}
	if err != nil {
		return nil, fmt.Errorf("read policy %s: %w", name, err)
	}
	return info.Policy, nil
}

// AddPolicy creates or replaces a named policy.
func (c *Client) AddPolicy(ctx context.Context, name, document string) error {
	return c.admin.AddCannedPolicy(ctx, name, []byte(document))
}

// DeploymentID names the tenant's data, whatever happens to its Kubernetes objects. MinIO asks every server for it.
func (c *Client) DeploymentID(ctx context.Context) (string, error) {
	info, err := c.admin.ServerInfo(ctx)
	if err == nil && info.DeploymentID == "" {
		return "", errors.New("MinIO names no deployment ID")
	}
	return info.DeploymentID, err
}

// AppliesDenials reports whether MinIO applies any Deny statement to a user.
// With an authorization plugin, it answers that every user has consoleAdmin, which has none.
func (c *Client) AppliesDenials(ctx context.Context, name, password string) (bool, error) {
	user, err := c.as(name, password)
	if err != nil {
		return false, err
	}
	response, err := user.ExecuteMethod(ctx, http.MethodGet, madmin.RequestData{RelPath: "/" + madmin.AdminAPIVersion + "/accountinfo"})
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("ask for a user's effective policy: %s", response.Status)
	}
	// The policy comes before the buckets, of which there can be any number, so those are not read.
	type statement struct{ Effect string }
	var applied struct{ Statement []statement }
	decoder := json.NewDecoder(response.Body)
	_, err = decoder.Token()
	for err == nil && decoder.More() {
		if key, _ := decoder.Token(); key == "Policy" {
			err = decoder.Decode(&applied)
			return slices.Contains(applied.Statement, statement{"Deny"}), err
		}
		err = decoder.Decode(new(json.RawMessage))
	}
	return false, errors.Join(errors.New("MinIO names no effective policy"), err)
}

// RootSessionEnds returns when each session of root expires that was made, or used on this server, since it started.
func (c *Client) RootSessionEnds(ctx context.Context) ([]time.Time, error) {
	keys, err := c.admin.ListAccessKeysBulk(ctx, nil, madmin.ListAccessKeysOpts{ListType: madmin.AccessKeyListSTSOnly})
	var ends []time.Time
	for _, root := range keys {
		for _, session := range root.STSKeys {
			if session.Expiration != nil {
				ends = append(ends, *session.Expiration)
			}
		}
	}
	return ends, err
}

// ParentPrefix begins the name of each user that Lockstep makes as the parent of a workload's sessions.
const ParentPrefix = "lockstep-sts."

// Session is temporary credentials.
type Session struct {
	AccessKey, SecretKey, Token string
	Expires                     time.Time
}

// PolicyRefused is MinIO's objection to a session policy.
type PolicyRefused struct{ Cause string }

func (e *PolicyRefused) Error() string { return "MinIO refuses the policy: " + e.Cause }

// NewSession returns temporary credentials of a user, which may do what both policy and the user's own policies allow.
func (c *Client) NewSession(ctx context.Context, user, password, policy string, lifetime time.Duration) (Session, error) {
	web := &http.Client{
		Transport:     withContext{ctx, c.Endpoint.Transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	endpoint := c.admin.GetEndpointURL().String()
	region, err := c.Region(ctx)
	if err != nil {
		return Session{}, err
	}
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
