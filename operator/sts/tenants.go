package sts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/sts/policy"
	"lockstep.local/lockstep/protocol"
)

// server is a tenant's MinIO, as root.
type server interface {
	PolicyDocument(ctx context.Context, name string) ([]byte, error)
	NewSession(ctx context.Context, policy string, lifetime time.Duration) (minio.Session, error)
}

type dialer func(address, serverName string, gen protocol.Content) (server, error)

func dialMinIO(address, serverName string, gen protocol.Content) (server, error) {
	return minio.NewClient(address, serverName, gen)
}

// pick returns the named tenant or, given no name, the only one, or else the
// one that has the Service named minio, as minio/operator's tenant has.
func pick(tenants []v2.Tenant, name string) *v2.Tenant {
	var found []*v2.Tenant
	for i := range tenants {
		if t := &tenants[i]; t.Name == name || (name == "" && (len(tenants) == 1 || t.MinIOServiceName() == "minio")) {
			found = append(found, t)
		}
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

// authorize returns the tenant and the policies that are bound to the caller
// there. A caller without a binding learns nothing of the namespace.
func (e *exchange) authorize(ctx context.Context, caller v1beta1.Application, req request) (*v2.Tenant, []string, error) {
	unbound := denied("%s has no PolicyBinding to that tenant in a namespace %q that the operator watches", subject(caller), req.namespace)
	if !e.watches(req.namespace) {
		return nil, nil, unbound
	}
	var bindings v1beta1.PolicyBindingList
	if err := e.reader.List(ctx, &bindings, client.InNamespace(req.namespace)); err != nil {
		return nil, nil, fmt.Errorf("list PolicyBindings: %w", err)
	}
	own := slices.DeleteFunc(bindings.Items, func(b v1beta1.PolicyBinding) bool { return b.Spec.Application != caller || b.DeletionTimestamp != nil })
	if len(own) == 0 {
		return nil, nil, unbound
	}
	var tenants v2.TenantList
	if err := e.reader.List(ctx, &tenants, client.InNamespace(req.namespace)); err != nil {
		return nil, nil, fmt.Errorf("list Tenants: %w", err)
	}
	tenant := pick(tenants.Items, req.tenant)
	if tenant == nil {
		return nil, nil, badRequest("InvalidParameterValue", "namespace %s has no such tenant; where it has several, ask /sts/NAMESPACE/TENANT", req.namespace)
	}
	own = slices.DeleteFunc(own, func(b v1beta1.PolicyBinding) bool { return pick(tenants.Items, b.Spec.Tenant) != tenant })
	if len(own) == 0 {
		return nil, nil, unbound
	}
	var policies []string
	for _, b := range own {
		policies = append(policies, b.Spec.Policies...)
	}
	slices.Sort(policies)
	return tenant, slices.Compact(policies), nil
}

// connect uses the root credentials that the servers run with, whatever the Secret says by now.
func (e *exchange) connect(ctx context.Context, t *v2.Tenant) (server, error) {
	notRunning := unavailable("tenant %s has not started yet, or Lockstep has not adopted it", t.Name)
	var configMap corev1.ConfigMap
	var secret corev1.Secret
	read := func(name string, object client.Object) error {
		return client.IgnoreNotFound(e.reader.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: name}, object))
	}
	if err := errors.Join(read(names.Record(t.Name), &configMap), read(names.GenerationSecret(t.Name), &secret)); err != nil {
		return nil, fmt.Errorf("read the state of tenant %s: %w", t.Name, err)
	}
	rec, err := record.Read(&configMap, configMap.Data)
	if err != nil || rec.Committed == nil {
		return nil, notRunning
	}
	gen, err := protocol.DecodeGeneration(secret.Data[names.GenerationKeyPrefix+string(rec.Committed.ID)])
	if err != nil {
		return nil, notRunning
	}
	port := "80"
	if gen.TLS {
		port = "443"
	}
	// Only the pods' names are sure to be in the tenant's certificates.
	address := net.JoinHostPort(t.MinIOServiceName()+"."+t.Namespace+".svc."+e.clusterDomain, port)
	return e.dial(address, names.PodHost(gen.Pools[0].Pod(0), t.Name, t.Namespace, e.clusterDomain), gen.Content)
}

// readPolicies skips a policy that does not exist, as MinIO does for a user.
// One that cannot be read is an error, because it may deny something.
func readPolicies(ctx context.Context, s server, policyNames []string) (policies []policy.Policy, missing []string, err error) {
	for _, name := range policyNames {
		var document []byte
		err = minio.ErrNoSuchPolicy
		if name != "" {
			document, err = s.PolicyDocument(ctx, name)
		}
		if errors.Is(err, minio.ErrNoSuchPolicy) {
			missing = append(missing, cmp.Or(name, `""`))
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		parsed, err := policy.Parse(document)
		if err != nil {
			return nil, nil, badRequest("MalformedPolicyDocument", "MinIO's policy %s: %v", name, err)
		}
		policies = append(policies, parsed)
	}
	return policies, missing, nil
}
