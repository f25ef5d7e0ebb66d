package sts

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// grant is what one service account may do on one tenant.
type grant struct {
	account v1beta1.Application
	// bindings has the oldest first.
	bindings []*v1beta1.PolicyBinding
	policies []string
}

// namespace is what decides the grants in a namespace.
type namespace struct {
	tenants []v2.Tenant
	// bindings has the oldest first, and none that is being deleted.
	bindings []v1beta1.PolicyBinding
}

func (e *exchange) readNamespace(ctx context.Context, name string) (namespace, error) {
	var bindings v1beta1.PolicyBindingList
	if err := e.reader.List(ctx, &bindings, client.InNamespace(name)); err != nil {
		return namespace{}, fmt.Errorf("list PolicyBindings: %w", err)
	}
	var tenants v2.TenantList
	if err := e.reader.List(ctx, &tenants, client.InNamespace(name)); err != nil {
		return namespace{}, fmt.Errorf("list Tenants: %w", err)
	}
	live := slices.DeleteFunc(bindings.Items, func(b v1beta1.PolicyBinding) bool { return b.DeletionTimestamp != nil })
	slices.SortFunc(live, func(a, b v1beta1.PolicyBinding) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return namespace{tenants.Items, live}, nil
}

// pick returns the named tenant or, given no name, the only one, or else the
// one that has the Service named minio, as minio/operator's tenant has.
func (n namespace) pick(name string) *v2.Tenant {
	var found []*v2.Tenant
	for i := range n.tenants {
		if t := &n.tenants[i]; t.Name == name || (name == "" && (len(n.tenants) == 1 || t.MinIOServiceName() == "minio")) {
			found = append(found, t)
		}
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

// tenantOf keeps a binding that names no tenant from moving to another, on which nobody has granted it.
func (n namespace) tenantOf(b *v1beta1.PolicyBinding) *v2.Tenant {
	return n.pick(cmp.Or(b.Spec.Tenant, b.Status.Tenant))
}

func (n namespace) grantsOn(tenant string) map[v1beta1.Application]grant {
	grants := map[v1beta1.Application]grant{}
	for i := range n.bindings {
		b := &n.bindings[i]
		if t := n.tenantOf(b); t != nil && t.Name == tenant {
			g := grants[b.Spec.Application]
			grants[b.Spec.Application] = grant{b.Spec.Application, append(g.bindings, b), minio.PolicySet(g.policies, b.Spec.Policies)}
		}
	}
	return grants
}

// authorize returns the tenant, and what is bound to the caller there. A caller without a binding learns nothing of the namespace.
func (e *exchange) authorize(ctx context.Context, caller v1beta1.Application, req request) (*v2.Tenant, grant, error) {
	unbound := denied("%s has no PolicyBinding to that tenant in a namespace %q that the operator watches", subject(caller), req.namespace)
	if !e.watches(req.namespace) {
		return nil, grant{}, unbound
	}
	n, err := e.readNamespace(ctx, req.namespace)
	if err != nil {
		return nil, grant{}, err
	}
	if !slices.ContainsFunc(n.bindings, func(b v1beta1.PolicyBinding) bool { return b.Spec.Application == caller }) {
		return nil, grant{}, unbound
	}
	tenant := n.pick(req.tenant)
	if tenant == nil {
		return nil, grant{}, badRequest("InvalidParameterValue", "namespace %s has no such tenant; where it has several, ask /sts/NAMESPACE/TENANT", req.namespace)
	}
	g, bound := n.grantsOn(tenant.Name)[caller]
	if !bound {
		return nil, grant{}, unbound
	}
	return tenant, g, nil
}
