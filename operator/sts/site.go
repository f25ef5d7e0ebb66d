package sts

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	"lockstep.local/lockstep/operator/adopt"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// server is one MinIO server, as root.
type server interface {
	AwaitIAM(ctx context.Context) error
	DeploymentID(ctx context.Context) (string, error)

	PolicyDocument(ctx context.Context, name string) ([]byte, error)
	AddPolicy(ctx context.Context, name, document string) error

	UserNames(ctx context.Context) ([]string, error)
	User(ctx context.Context, name string, ldap bool) (minio.User, error)
	HasPassword(ctx context.Context, name, password string) (bool, error)
	SetPassword(ctx context.Context, name, password string) error
	SetPolicies(ctx context.Context, name string, policies []string, ldap bool) error
	RemoveUser(ctx context.Context, name string) error
	AppliesDenials(ctx context.Context, name, password string) (bool, error)

	NewSession(ctx context.Context, user, password, policy string, lifetime time.Duration) (minio.Session, error)
	RootSessionEnds(ctx context.Context) ([]time.Time, error)
}

type dialer func(address, serverName string, gen protocol.Content) (server, error)

func dialMinIO(address, serverName string, gen protocol.Content) (server, error) {
	return minio.NewClient(address, serverName, gen)
}

// site is a tenant's MinIO, reached through one of its servers. The Service would not do,
// because only the server that has confirmed loading its policies may be asked about them.
type site struct {
	server
	*exchange
	tenant  *v2.Tenant
	running protocol.Content
	events  status.Events
}

var errNotStarted = unavailable("the tenant has not started yet, or Lockstep has not adopted it")

// connect uses the root credentials that the servers run with, whatever the Secret says by now.
func (e *exchange) connect(ctx context.Context, t *v2.Tenant) (site, error) {
	// A tenant that is released keeps its record for a while, but is no longer ours to change.
	if t.Annotations[v2.AdoptAnnotation] == adopt.Release {
		return site{}, errNotStarted
	}
	var configMap corev1.ConfigMap
	var secret corev1.Secret
	read := func(name string, object client.Object) error {
		return client.IgnoreNotFound(e.reader.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: name}, object))
	}
	if err := errors.Join(read(names.Record(t.Name), &configMap), read(names.GenerationSecret(t.Name), &secret)); err != nil {
		return site{}, fmt.Errorf("read the state of tenant %s: %w", t.Name, err)
	}
	rec, err := record.Read(&configMap, configMap.Data)
	if err != nil || rec.Committed == nil {
		return site{}, errNotStarted
	}
	gen, err := protocol.DecodeGeneration(secret.Data[names.GenerationKeyPrefix+string(rec.Committed.ID)])
	if err != nil {
		return site{}, errNotStarted
	}
	members := gen.Pools.Members()
	for _, i := range rand.Perm(len(members)) {
		name, pod := members[i], &corev1.Pod{}
		if err := read(name, pod); err != nil {
			return site{}, fmt.Errorf("read pod %s: %w", name, err)
		}
		if (snapshot.Pods{name: pod}).Ready(name) {
			address := net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(names.MinIOPort))
			server, err := e.dial(address, names.PodHost(name, t.Name, t.Namespace, e.clusterDomain), gen.Content)
			return site{server, e, t, gen.Content, status.EventsOn(t, e.recorder)}, err
		}
	}
	return site{}, unavailable("tenant %s has no pod that is ready", t.Name)
}

// pluginSettings each hand all decisions of access to another program.
var pluginSettings = []string{"MINIO_POLICY_PLUGIN_URL", "MINIO_POLICY_OPA_URL", "MINIO_IAM_OPA_URL"}

// unfit says which of the tenant's settings would keep credentials from being what their bindings say.
func (s site) unfit() error {
	for _, name := range pluginSettings {
		if strings.TrimSpace(s.running.Getenv(name)) != "" {
			return s.usesPlugin()
		}
	}
	if minio.UsesLDAP(s.running) {
		return s.usesLDAP()
	}
	if fixed, _ := time.ParseDuration(strings.TrimSpace(s.running.Getenv("MINIO_STS_DURATION"))); fixed > s.maxDuration {
		return s.tooLong()
	}
	return nil
}

func (s site) usesPlugin() error {
	return denied("tenant %s has an authorization plugin, so MinIO would ignore the bound policies; remove the plugin, or give the workload credentials that the plugin knows", s.tenant.Name)
}

func (s site) usesLDAP() error {
	return denied("tenant %s uses LDAP, so MinIO makes no user whose credentials could be revoked; give the workload an access key of a directory user", s.tenant.Name)
}

func (s site) tooLong() error {
	return denied("MINIO_STS_DURATION of tenant %s would make the credentials last longer than %s; unset it, or raise the chart's value sts.maxDuration", s.tenant.Name, s.maxDuration)
}
