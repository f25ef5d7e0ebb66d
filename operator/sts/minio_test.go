package sts

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lockstep.local/lockstep/internal/minio"
)

const (
	builtInPolicy = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["s3:*"],"Resource":["arn:aws:s3:::*"]}]}`
	denyPolicy    = `{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":["s3:*"],"Resource":["arn:aws:s3:::b/secret"]}]}`
)

type fakeSession struct {
	parent, policy string
	lifetime       time.Duration
}

// fakeMinIO stands in for a tenant's users and policies. As in MinIO, a session has what is mapped to its parent's name.
type fakeMinIO struct {
	mu        sync.Mutex
	id        string
	policies  map[string]string
	users     map[string]minio.User
	passwords map[string]string
	sessions  []fakeSession
	rootEnds  []time.Time

	// While loading it knows only the built-in policy. It is stuck if that never ends, and restartsOnce after the next wait for it.
	loading, stuck, restartsOnce bool
	hangs, plugin                bool
	fixedLifetime                time.Duration
}

func newFakeMinIO(id string) *fakeMinIO {
	return &fakeMinIO{
		id: id, users: map[string]minio.User{}, passwords: map[string]string{},
		policies: map[string]string{"read": readPolicy, "readwrite": builtInPolicy, "deny": denyPolicy},
	}
}

func (m *fakeMinIO) lock() (unlock func()) {
	m.mu.Lock()
	return m.mu.Unlock
}

func (m *fakeMinIO) last() fakeSession {
	defer m.lock()()
	return m.sessions[len(m.sessions)-1]
}

// rights names the bound policies that the session has now.
func (m *fakeMinIO) rights(s fakeSession) string {
	defer m.lock()()
	return strings.Join(slices.DeleteFunc(slices.Clone(m.users[s.parent].Policies), func(name string) bool { return name == parentPolicy }), " ")
}

func (m *fakeMinIO) AwaitIAM(context.Context) error {
	defer m.lock()()
	if m.stuck {
		return context.DeadlineExceeded
	}
	m.loading, m.restartsOnce = m.restartsOnce, false
	return nil
}

func (m *fakeMinIO) DeploymentID(context.Context) (string, error) { return m.id, nil }

func (m *fakeMinIO) PolicyDocument(ctx context.Context, name string) ([]byte, error) {
	if m.hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	defer m.lock()()
	switch {
	case name == "unreadable":
		return nil, errors.New("hunter2")
	case m.loading && name == "readwrite":
		return []byte(builtInPolicy), nil
	case m.loading || m.policies[name] == "":
		return nil, minio.ErrNoSuchPolicy
	}
	return []byte(m.policies[name]), nil
}

func (m *fakeMinIO) AddPolicy(_ context.Context, name, document string) error {
	defer m.lock()()
	m.policies[name] = document
	return nil
}

func (m *fakeMinIO) UserNames(context.Context) ([]string, error) {
	defer m.lock()()
	return slices.Sorted(maps.Keys(m.users)), nil
}

func (m *fakeMinIO) User(_ context.Context, name string, _ bool) (minio.User, error) {
	defer m.lock()()
	return m.users[name], nil
}

func (m *fakeMinIO) HasPassword(_ context.Context, name, password string) (bool, error) {
	defer m.lock()()
	return m.passwords[name] == password, nil
}

func (m *fakeMinIO) SetPassword(_ context.Context, name, password string) error {
	defer m.lock()()
	m.users[name], m.passwords[name] = minio.User{Exists: true, Policies: m.users[name].Policies}, password
	return nil
}

func (m *fakeMinIO) SetPolicies(_ context.Context, name string, policies []string, _ bool) error {
	defer m.lock()()
	if slices.ContainsFunc(policies, func(name string) bool { return m.policies[name] == "" }) {
		return minio.ErrNoSuchPolicy
	}
	m.users[name] = minio.User{Exists: true, Policies: policies}
	return nil
}

func (m *fakeMinIO) RemoveUser(_ context.Context, name string) error {
	defer m.lock()()
	delete(m.users, name)
	return nil
}

func (m *fakeMinIO) AppliesDenials(context.Context, string, string) (bool, error) {
	return !m.plugin, nil
}

func (m *fakeMinIO) NewSession(_ context.Context, user, password, policy string, lifetime time.Duration) (minio.Session, error) {
	defer m.lock()()
	if !m.users[user].Exists || m.passwords[user] != password {
		return minio.Session{}, errors.New("wrong credentials")
	}
	lifetime = cmp.Or(m.fixedLifetime, lifetime)
	m.sessions = append(m.sessions, fakeSession{user, policy, lifetime})
	return minio.Session{AccessKey: "access", SecretKey: "secret", Token: "token", Expires: time.Now().Add(lifetime)}, nil
}

func (m *fakeMinIO) RootSessionEnds(context.Context) ([]time.Time, error) {
	return slices.Clone(m.rootEnds), nil
}
