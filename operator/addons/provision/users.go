package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// IAMTimeout is spent in full on a server that cannot decrypt its users.
const IAMTimeout = 3 * time.Second

// MinIO's limits, in bytes.
const (
	minNameLength     = 3
	minPasswordLength = 8
)

// User is one entry of spec.users, as its Secret has it. Messages name the
// Secret and never the user, whose name is a secret value.
type User struct {
	secret, name, password string
	// fault says what is wrong with the entry, or is "".
	fault string
	// policies is sorted, and empty if the entry leaves the user's rights alone.
	policies []string
}

// SecretNames lists the Secrets that ReadUsers reads.
func SecretNames(t *v2.Tenant) []string {
	var secrets []string
	for _, ref := range t.Spec.Users {
		secrets = append(secrets, ref.Name)
	}
	return secrets
}

// ReadUsers reads the Secrets of spec.users, and judges them for servers that run that content.
func ReadUsers(ctx context.Context, secrets *Objects[corev1.Secret, *corev1.Secret], t *v2.Tenant, running protocol.Content) ([]User, error) {
	var users []User
	root, _ := running.RootCredentials()
	seen := map[string]User{}
	for _, entry := range t.Spec.Users {
		u := User{secret: entry.Name, policies: minio.PolicySet(entry.Policies), fault: "it does not exist"}
		if len(validation.IsDNS1123Subdomain(entry.Name)) == 0 {
			secret, err := secrets.get(ctx, entry.Name)
			if client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("read Secret %s: %w", entry.Name, err)
			}
			if err == nil {
				u.name, u.password = textOf(secret.Data[v2.UserNameKey]), textOf(secret.Data[v2.UserPasswordKey])
				u.fault = u.check(root, minio.UsesLDAP(running), seen)
			}
		}
		if u.fault == "" {
			seen[u.name] = u
		}
		users = append(users, u)
	}
	return users, nil
}

func textOf(value []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(value), "\uFEFF"))
}

// KeepUsers gives each user its Secret's password, and the policies that its entry names. Whatever else an
// administrator has decided stays: a user's groups, that it is disabled, and its policies if the entry names none.
// The remark tells of the users who have no rights.
func (keeper Keeper) KeepUsers(ctx context.Context, sweep *Sweep[User], users []User) (remark string, _ error) {
	k := userKeeper{server: keeper.Server, events: keeper.Events, ldap: minio.UsesLDAP(keeper.Running)}
	name := func(u User) string { return fmt.Sprintf("spec.users: Secret %q", u.secret) }
	rightless, err := sweep.keep(keeper.Clock, users, name, never, func(u User) (rightless string, _ error) {
		if u.fault != "" {
			return "", fault(u.fault)
		}
		gap, err := k.compare(ctx, u)
		if err != nil || gap == (userGap{}) {
			return "", err
		}
		gap, err = minio.Loaded(ctx, IAMTimeout, k.server.AwaitIAM, func() (userGap, error) { return k.compare(ctx, u) })
		if err != nil {
			return "", err
		}
		if gap.noRights {
			rightless = strconv.Quote(u.secret)
		}
		return rightless, k.close(ctx, u, gap)
	})
	if rightless != nil {
		remark = "the user of Secret " + status.List(rightless) + " has no rights; " + howToGrant
	}
	return remark, err
}

const howToGrant = "to give it some, name MinIO's policies in its entry of spec.users, as in policies: [readwrite]"

type userKeeper struct {
	server servers.Admin
	events status.Events
	// ldap is set if the directory has the users and their passwords.
	ldap bool
}

// check returns the fault of an entry, given the sound ones before it.
func (u User) check(root string, ldap bool, seen map[string]User) string {
	earlier, repeated := seen[u.name]
	switch {
	case !utf8.ValidString(u.name) || !utf8.ValidString(u.password):
		return "it is not UTF-8 text"
	case len(u.name) < minNameLength:
		return fmt.Sprintf("%s needs at least %d characters", v2.UserNameKey, minNameLength)
	case u.name == root:
		return v2.UserNameKey + " is the root user"
	case repeated && !slices.Equal(earlier.policies, u.policies):
		return fmt.Sprintf("the entry of Secret %q gives the same user other policies", earlier.secret)
	case ldap:
	case strings.HasPrefix(u.name, minio.ParentPrefix):
		return v2.UserNameKey + " begins with " + minio.ParentPrefix + ", as only the users of workload identity may"
	case strings.ContainsAny(u.name, "=,"):
		return v2.UserNameKey + " can hold '=' and ',' only with LDAP"
	case len(u.password) < minPasswordLength:
		return fmt.Sprintf("%s needs at least %d characters", v2.UserPasswordKey, minPasswordLength)
	case repeated && earlier.password != u.password:
		return fmt.Sprintf("Secret %q gives the same user another password", earlier.secret)
	}
	return ""
}

// userGap is how MinIO differs from an entry.
type userGap struct {
	absent, otherPassword, otherPolicies, noRights bool
	// unknown lists the entry's policies that MinIO does not have, and surplus the user's that the entry does not name.
	unknown, surplus string
}

func (k userKeeper) compare(ctx context.Context, u User) (userGap, error) {
	live, err := k.server.User(ctx, u.name, k.ldap)
	// A disabled user's password cannot be tried, and setting it would enable the user.
	if err != nil || live.Disabled {
		return userGap{}, err
	}
	gap := userGap{
		absent:        !live.Exists && !k.ldap,
		otherPolicies: len(u.policies) > 0 && !slices.Equal(live.Policies, u.policies),
		noRights:      len(u.policies)+len(live.Policies) == 0 && !live.InGroup,
	}
	if live.Exists && !k.ldap {
		same, err := k.server.HasPassword(ctx, u.name, u.password)
		if err != nil {
			return userGap{}, err
		}
		gap.otherPassword = !same
	}
	if !gap.otherPolicies {
		return gap, nil
	}
	var unknown []string
	for _, name := range u.policies {
		if _, err := k.server.PolicyDocument(ctx, name); errors.Is(err, minio.ErrNoSuchPolicy) {
			unknown = append(unknown, name)
		} else if err != nil {
			return userGap{}, err
		}
	}
	gap.unknown = status.List(unknown)
	gap.surplus = status.List(slices.DeleteFunc(slices.Clone(live.Policies), func(name string) bool { return slices.Contains(u.policies, name) }))
	return gap, nil
}

func (k userKeeper) close(ctx context.Context, u User, gap userGap) error {
	if gap.absent {
		if err := k.server.SetPassword(ctx, u.name, u.password); err != nil {
			return err
		}
		message := "created the user of Secret " + u.secret
		if gap.noRights {
			message += ", with no rights; " + howToGrant
		}
		k.events.Normal("UserCreated", message)
	}
	// A policy that is missing may be the one that denies, so the user gets all or none.
	if gap.otherPolicies && gap.unknown == "" {
		if err := k.grant(ctx, u, gap.surplus); err != nil {
			return err
		}
	}
	if gap.otherPassword {
		if err := k.server.SetPassword(ctx, u.name, u.password); err != nil {
			return err
		}
		k.events.Normal("PasswordChanged", "the user of Secret "+u.secret+" now has that Secret's password")
	}
	if gap.unknown != "" {
		return fault("MinIO has no policy " + gap.unknown + ", so the user's policies stay as they are")
	}
	return nil
}

func (k userKeeper) grant(ctx context.Context, u User, surplus string) error {
	message := "the user of Secret " + u.secret + " the policies " + strings.Join(u.policies, ", ")
	if surplus != "" {
		message += ", and detached " + surplus
	}
	err := k.server.SetPolicies(ctx, u.name, u.policies, k.ldap)
	switch {
	case err == nil:
		k.events.Normal("PoliciesGranted", "gave "+message)
	case !isRefusal(err):
		// If only the answer was lost, the next check finds nothing to do, and this is the grant's only trace.
		k.events.Warning("GrantUnconfirmed", "may have given "+message)
	}
	return err
}
