package minio

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"lockstep.local/lockstep/protocol"
)

// User is what MinIO knows of a user.
type User struct {
	Exists, Disabled bool
	// Policies are the user's own, sorted.
	Policies []string
	InGroup  bool
}

// User looks a user up. With LDAP, one exists only while it has a policy.
func (c *Client) User(ctx context.Context, name string, ldap bool) (User, error) {
	info, err := c.admin.GetUserInfo(ctx, name)
	switch unknown := adminCode(err) == "XMinioAdminNoSuchUser"; {
	case unknown && ldap:
		// Only this dearer call knows a user by another spelling of its name.
		found, err := c.admin.GetLDAPPolicyEntities(ctx, madmin.PolicyEntitiesQuery{Users: []string{name}})
		var user User
		for _, m := range found.UserMappings {
			user.Policies, user.InGroup = PolicySet(user.Policies, m.Policies), user.InGroup || len(m.MemberOfMappings) > 0
		}
		user.Exists = len(user.Policies) > 0 || user.InGroup
		return user, WithoutURL(err)
	case unknown:
		return User{}, nil
	case err != nil:
		return User{}, WithoutURL(err)
	}
	policies := strings.FieldsFunc(info.PolicyName, func(r rune) bool { return r == ',' })
	return User{Exists: true, Disabled: info.Status == madmin.AccountDisabled, Policies: PolicySet(policies), InGroup: len(info.MemberOf) > 0}, nil
}

// PolicySet returns the names in the lists, sorted and each once.
func PolicySet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// UserNames lists all users. Both sides derive a key for it, which takes 64 MiB.
func (c *Client) UserNames(ctx context.Context) ([]string, error) {
	users, err := c.admin.ListUsers(ctx)
	return slices.Sorted(maps.Keys(users)), err
}

// as returns a client that signs as a user.
func (c *Client) as(name, password string) (*madmin.AdminClient, error) {
	return madmin.NewWithOptions(c.Endpoint.Address, &madmin.Options{
		Creds: credentials.NewStaticV4(name, password, ""), Secure: c.Endpoint.Secure, Transport: c.Endpoint.Transport,
	})
}

// HasPassword signs a request as an enabled user. MinIO checks the signature
// before the policy, so a denial proves the password too.
func (c *Client) HasPassword(ctx context.Context, name, password string) (bool, error) {
	user, err := c.as(name, password)
	if err != nil {
		return false, err
	}
	switch _, err := user.GetUserInfo(ctx, name); {
	case err == nil, adminCode(err) == "AccessDenied":
		return true, nil
	case adminCode(err) == "SignatureDoesNotMatch":
		return false, nil
	default:
		return false, WithoutURL(err)
	}
}

// SetPassword creates a user or changes its password, and enables it.
func (c *Client) SetPassword(ctx context.Context, name, password string) error {
	return WithoutURL(c.admin.AddUser(ctx, name, password))
}

// SetEnabled enables or disables a user of MinIO's own. The access keys of one that is disabled have no rights.
func (c *Client) SetEnabled(ctx context.Context, name string, enabled bool) error {
	state := madmin.AccountDisabled
	if enabled {
		state = madmin.AccountEnabled
	}
	return WithoutURL(c.admin.SetUserStatus(ctx, name, state))
}

// SetPolicies makes these the only policies of a user of MinIO's own, or of the LDAP directory.
func (c *Client) SetPolicies(ctx context.Context, name string, policies []string, ldap bool) error {
	if !ldap {
		//nolint:staticcheck // Only this call makes the change in one step, and every release has it.
		return WithoutURL(c.admin.SetPolicy(ctx, strings.Join(policies, ","), name, false))
	}
	// That call panics in MinIO for a user whom the directory lacks. Attaching comes first, so that no Deny lapses in between.
	_, err := c.admin.AttachPolicyLDAP(ctx, madmin.PolicyAssociationReq{User: name, Policies: policies})
	if err != nil && adminCode(err) != "XMinioAdminPolicyChangeAlreadyApplied" {
		return WithoutURL(err)
	}
	user, err := c.User(ctx, name, true)
	others := slices.DeleteFunc(user.Policies, func(policy string) bool { return slices.Contains(policies, policy) })
	if len(others) > 0 {
		_, err = c.admin.DetachPolicyLDAP(ctx, madmin.PolicyAssociationReq{User: name, Policies: others})
	}
	return WithoutURL(err)
}

// RemoveUser deletes a user of MinIO's own, and with it the user's access keys.
//
// Its sessions stay on the drives until they expire, and have whatever policies are mapped to its name.
// So the name must not be used again. MinIO ignores a failure to delete that mapping, so it goes first.
func (c *Client) RemoveUser(ctx context.Context, name string) error {
	// MinIO changes no policies of a disabled user.
	if err := c.SetPolicies(ctx, name, nil, false); err != nil && adminCode(err) != "XMinioAdminNoSuchUser" {
		return err
	}
	if err := c.admin.RemoveUser(ctx, name); adminCode(err) != "XMinioAdminNoSuchUser" {
		return WithoutURL(err)
	}
	return nil
}

// UsesLDAP reports that the settings give users and their passwords to a directory.
func UsesLDAP(c protocol.Content) bool {
	return strings.TrimSpace(c.Getenv("MINIO_IDENTITY_LDAP_SERVER_ADDR")) != ""
}

// IsNoOwnUsers reports that MinIO makes no user because it uses LDAP.
func IsNoOwnUsers(err error) bool { return adminCode(err) == "XMinioIAMActionNotAllowed" }

// IsUserRefused reports that MinIO has turned down a call about a user, and will do so again.
func IsUserRefused(err error) bool {
	return IsLockedOut(err) || IsNoOwnUsers(err) || slices.Contains([]string{
		"XMinioAdminNoSuchUser", "XMinioInvalidIAMCredentials",
		"XMinioAdminInvalidAccessKey", "XMinioAdminInvalidSecretKey", "XMinioAdminInvalidArgument", "XMinioInvalidResource",
	}, adminCode(err))
}

// WithoutURL drops the request's address, which may hold an object's name, or a user's from a Secret.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// madmin repeats it in the cause when the server hangs up.
		if cause := failed.Err.Error(); strings.Contains(cause, failed.URL) {
			return errors.New(strings.ReplaceAll(cause, failed.URL, "MinIO"))
		}
		return failed.Err
	}
	return err
}
