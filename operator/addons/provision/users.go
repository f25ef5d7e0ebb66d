package provision

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Keys of a user's Secret.
const (
	NameKey     = "CONSOLE_ACCESS_KEY"
	PasswordKey = "CONSOLE_SECRET_KEY"
)

const (
	policy = "consoleAdmin"
	// MinIO's limits, in bytes.
	minNameLength     = 3
	minPasswordLength = 8
)

// User is one entry of spec.users, as its Secret has it. Messages name the
// Secret and never the user, whose name is a secret value.
type User struct {
	secret, name, password string
	missing                bool
}

// SecretNames lists the Secrets that ReadUsers reads.
func SecretNames(t *v2.Tenant) []string {
	var secrets []string
	for _, ref := range t.Spec.Users {
		secrets = append(secrets, ref.Name)
	}
	return secrets
}

// ReadUsers reads the Secrets of spec.users.
func ReadUsers(ctx context.Context, reader client.Reader, t *v2.Tenant) ([]User, error) {
	var users []User
	for _, name := range SecretNames(t) {
		var secret corev1.Secret
		missing := len(validation.IsDNS1123Subdomain(name)) > 0
		if !missing {
			err := reader.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: name}, &secret)
			missing = apierrors.IsNotFound(err)
			if err != nil && !missing {
				return nil, fmt.Errorf("read Secret %s: %w", name, err)
			}
		}
		value := func(key string) string {
			return strings.TrimSpace(strings.TrimPrefix(string(secret.Data[key]), "\uFEFF"))
		}
		users = append(users, User{secret: name, name: value(NameKey), password: value(PasswordKey), missing: missing})
	}
	return users, nil
}

// KeepUsers gives each user its Secret's password. What an administrator has
// decided about a user stays: its policies, its groups, and that it is disabled.
func KeepUsers(ctx context.Context, server servers.Admin, running protocol.Content, users []User, events status.Events) error {
	k := userKeeper{server: server, events: events, seen: map[string]User{}}
	k.root, _ = running.RootCredentials()
	k.ldap = strings.TrimSpace(running.Getenv("MINIO_IDENTITY_LDAP_SERVER_ADDR")) != ""
	describe := func(u User) string { return fmt.Sprintf("spec.users: Secret %q", u.secret) }
	return each(users, describe, func(u User) error {
		if err := k.check(u); err != nil {
			return err
		}
		k.seen[u.name] = u
		return k.keep(ctx, u)
	})
}

type userKeeper struct {
	server servers.Admin
	events status.Events
	root   string
	// ldap is set if the directory has the users and their passwords.
	ldap bool
	seen map[string]User
}

func (k userKeeper) check(u User) error {
	earlier, repeated := k.seen[u.name]
	switch {
	case u.missing:
		return fault("it does not exist")
	case !utf8.ValidString(u.name) || !utf8.ValidString(u.password):
		return fault("it is not UTF-8 text")
	case len(u.name) < minNameLength:
		return fault(fmt.Sprintf("%s needs at least %d characters", NameKey, minNameLength))
	case u.name == k.root:
		return fault(NameKey + " is the root user")
	case k.ldap:
	case strings.ContainsAny(u.name, "=,"):
		return fault(NameKey + " can hold '=' and ',' only with LDAP")
	case len(u.password) < minPasswordLength:
		return fault(fmt.Sprintf("%s needs at least %d characters", PasswordKey, minPasswordLength))
	case repeated && earlier.password != u.password:
		return fault(fmt.Sprintf("Secret %q gives the same user another password", earlier.secret))
	}
	return nil
}

func (k userKeeper) keep(ctx context.Context, u User) error {
	live, err := k.server.User(ctx, u.name, k.ldap)
	// A disabled user's password cannot be tried, and setting it would enable the user.
	if err != nil || live.Disabled {
		return err
	}
	if !k.ldap {
		if err := k.keepPassword(ctx, u, live.Exists); err != nil {
			return err
		}
	}
	if live.Entitled {
		return nil
	}
	return k.server.AttachPolicy(ctx, u.name, policy, k.ldap)
}

func (k userKeeper) keepPassword(ctx context.Context, u User, exists bool) error {
	reason, message := "UserCreated", "created the user of Secret "+u.secret
	if exists {
		if same, err := k.server.HasPassword(ctx, u.name, u.password); err != nil || same {
			return err
		}
		reason, message = "PasswordChanged", "the user of Secret "+u.secret+" now has that Secret's password"
	}
	if err := k.server.SetPassword(ctx, u.name, u.password); err != nil {
		return err
	}
	k.events.Normal(reason, message)
	return nil
}
