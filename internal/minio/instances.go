package minio

import (
	"context"
	"errors"
	"fmt"

	"github.com/minio/madmin-go/v3"
)

// Redacted stands for the value of a variable that MinIO does not show: the
// root credentials, and names that hold "password" or end in "key".
const Redacted = "*** EXISTS, REDACTED ***"

// ErrCredentials is what Instances returns if the credentials are wrong, or locked out.
var ErrCredentials = errors.New("MinIO refuses the credentials")

// Instance is what one server says of itself.
type Instance struct {
	Endpoint string
	Online   bool
	// Version is the release's time, such as 2025-01-20T14:49:07Z.
	Version string
	// Env holds the live variables whose names start with MINIO or _MINIO.
	// Tokens and connection strings are in clear, so never log it.
	Env map[string]string
}

// Instances describes every server of the deployment.
func (c *Client) Instances(ctx context.Context) ([]Instance, error) {
	info, err := c.admin.ServerInfo(ctx)
	if IsLockedOut(err) || adminCode(err) == "SignatureDoesNotMatch" {
		return nil, ErrCredentials
	} else if err != nil {
		return nil, fmt.Errorf("ask for server info: %w", err)
	}
	instances := make([]Instance, len(info.Servers))
	for i, s := range info.Servers {
		instances[i] = Instance{Endpoint: s.Endpoint, Online: s.State == string(madmin.ItemOnline), Version: s.Version, Env: s.MinioEnvVars}
	}
	return instances, nil
}

// IsStarting reports that the server answers, but has not joined its peers.
func IsStarting(err error) bool { return adminCode(err) == "XMinioServerNotInitialized" }
