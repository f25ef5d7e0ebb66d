package minio

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// User is what MinIO knows of a user.
type User struct {
	Exists, Disabled bool
	// Entitled is set if the user has a policy or is in a group.
	Entitled bool
}

// User looks a user up. With LDAP, one exists only while it has a policy.
func (c *Client) User(ctx context.Context, name string, ldap bool) (User, error) {
	info, err := c.admin.GetUserInfo(ctx, name)
	switch unknown := adminCode(err) == "XMinioAdminNoSuchUser"; {
	case unknown && ldap:
		// Only this dearer call knows a user by another spelling of its name.
		found, err := c.admin.GetLDAPPolicyEntities(ctx, madmin.PolicyEntitiesQuery{Users: []string{name}})
		entitled := slices.ContainsFunc(found.UserMappings, func(m madmin.UserPolicyEntities) bool {
			return len(m.Policies)+len(m.MemberOfMappings) > 0
		})
		return User{Exists: entitled, Entitled: entitled}, withoutURL(err)
	case unknown:
		return User{}, nil
	case err != nil:
		return User{}, withoutURL(err)
	}
	return User{Exists: true, Disabled: info.Status == madmin.AccountDisabled, Entitled: info.PolicyName != "" || len(info.MemberOf) > 0}, nil
}

// HasPassword signs a request as an enabled user. MinIO checks the signature
// before the policy, so a denial proves the password too.
func (c *Client) HasPassword(ctx context.Context, name, password string) (bool, error) {
	user, err := madmin.NewWithOptions(c.Endpoint.Address, &madmin.Options{
		Creds: credentials.NewStaticV4(name, password, ""), Secure: c.Endpoint.Secure, Transport: c.Endpoint.Transport,
	})
	if err != nil {
		return false, err
	}
	switch _, err := user.GetUserInfo(ctx, name); {
	case err == nil, adminCode(err) == "AccessDenied":
		return true, nil
	case adminCode(err) == "SignatureDoesNotMatch":
		return false, nil
	default:
		return false, withoutURL(err)
	}
}

// SetPassword creates a user or changes its password, and enables it.
func (c *Client) SetPassword(ctx context.Context, name, password string) error {
	return withoutURL(c.admin.AddUser(ctx, name, password))
}

// AttachPolicy adds a policy to those of a user of MinIO's own, or of the LDAP directory.
func (c *Client) AttachPolicy(ctx context.Context, name, policy string, ldap bool) error {
	attach := c.admin.AttachPolicy
	if ldap {
		attach = c.admin.AttachPolicyLDAP
	}
	_, err := attach(ctx, madmin.PolicyAssociationReq{User: name, Policies: []string{policy}})
	if adminCode(err) == "XMinioAdminPolicyChangeAlreadyApplied" {
		return nil
	}
	return withoutURL(err)
}

// IsUserRefused reports that MinIO has turned down a call about a user, and will do so again.
func IsUserRefused(err error) bool {
	return IsLockedOut(err) || slices.Contains([]string{
		"XMinioAdminNoSuchUser", "XMinioAdminNoSuchPolicy", "XMinioInvalidIAMCredentials", "XMinioIAMActionNotAllowed",
		"XMinioAdminInvalidAccessKey", "XMinioAdminInvalidSecretKey", "XMinioAdminInvalidArgument", "XMinioInvalidResource",
	}, adminCode(err))
}

// withoutURL drops the request's address, which holds the user's name from a Secret.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// madmin repeats it in the cause when the server hangs up.
		if cause := failed.Err.Error(); strings.Contains(cause, failed.URL) {
			return errors.New(strings.ReplaceAll(cause, failed.URL, "MinIO"))
		}
		return failed.Err
	}
	return err
}
