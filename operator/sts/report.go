package sts

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Reasons of a PolicyBinding's Ready condition.
const (
	ready               = "Ready"
	endpointUnavailable = "EndpointUnavailable"
	tenantUnavailable   = "TenantUnavailable"
	invalidPolicy       = "InvalidPolicy"
)

// readiness is nil until the binding has been checked as it is now.
func readiness(b *v1beta1.PolicyBinding) *metav1.Condition {
	if c := meta.FindStatusCondition(b.Status.Conditions, v2.ConditionReady); c != nil && c.ObservedGeneration == b.Generation {
		return c
	}
	return nil
}

func isReady(b *v1beta1.PolicyBinding) bool {
	c := readiness(b)
	return c != nil && c.Status == metav1.ConditionTrue
}

// pin remembers the tenant of each binding. It does not wait for any MinIO.
func (k *keeper) pin(ctx context.Context, n namespace) (faults error) {
	for i := range n.bindings {
		b := &n.bindings[i]
		if t := n.tenantOf(b); t != nil && b.Status.Tenant != t.Name {
			b.Status.Tenant = t.Name
			faults = errors.Join(faults, client.IgnoreNotFound(k.client.Status().Update(ctx, b)))
		}
	}
	return faults
}

// report tells on the bindings that are not ready, or on all, whether they can be used.
func (k *keeper) report(ctx context.Context, n namespace, all bool) (allReady bool, faults error) {
	var due []*v1beta1.PolicyBinding
	for i := range n.bindings {
		if all || !isReady(&n.bindings[i]) {
			due = append(due, &n.bindings[i])
		}
	}
	if len(due) == 0 {
		return true, nil
	}
	fault := k.endpointFault()
	if _, err := k.authenticate(ctx, "probe"); errors.Is(err, errNoReviews) {
		fault = err
	}
	allReady, silent := true, map[string]bool{}
	for _, b := range due {
		c := metav1.Condition{Type: v2.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: b.Generation}
		if fault != nil {
			c.Reason, c.Message = endpointUnavailable, "the STS endpoint: "+fault.Error()
		} else {
			c.Reason, c.Message = k.check(ctx, n, b, silent)
		}
		if c.Reason == ready {
			c.Status = metav1.ConditionTrue
		}
		allReady = allReady && c.Reason == ready
		if meta.SetStatusCondition(&b.Status.Conditions, c) {
			b.Status.CurrentState = c.Reason
			faults = errors.Join(faults, client.IgnoreNotFound(k.client.Status().Update(ctx, b)))
		}
	}
	return allReady, faults
}

// check takes a request's steps, but for the last. It asks no tenant again that it has put in silent, and
// words its messages without the errors of the network, which differ each time.
func (k *keeper) check(ctx context.Context, n namespace, b *v1beta1.PolicyBinding, silent map[string]bool) (reason, message string) {
	tenant := n.tenantOf(b)
	switch {
	case tenant == nil && b.Spec.Tenant == "" && b.Status.Tenant != "":
		return tenantUnavailable, "the binding was made for tenant " + b.Status.Tenant + ", which is gone; to grant its policies on another, name that in spec.tenant"
	case tenant == nil:
		return tenantUnavailable, "the namespace has no such tenant; where it has several, name one in spec.tenant"
	}
	noAnswer := "the MinIO of tenant " + tenant.Name + " does not answer the operator, or does not let root manage users"
	if silent[tenant.Name] {
		return tenantUnavailable, noAnswer
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s, err := k.connect(ctx, tenant)
	if err == nil {
		_, _, err = s.prepare(ctx, n.grantsOn(tenant.Name)[b.Spec.Application], nil)
	}
	if refused, ok := errors.AsType[policyFault](err); ok {
		return invalidPolicy, refused.message
	} else if refused, ok := errors.AsType[*refusal](err); ok {
		return tenantUnavailable, refused.message
	} else if err != nil {
		k.logOnce(context.WithoutCancel(ctx), b.Namespace, err)
		silent[tenant.Name] = true
		return tenantUnavailable, noAnswer
	}
	return ready, subject(b.Spec.Application) + " gets " + strings.Join(b.Spec.Policies, ", ") + " on tenant " + tenant.Name
}
