package sts

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/sts/policy"
)

const (
	reportPoll = 10 * time.Second
	// readyPoll is how often a binding that was ready is checked again.
	readyPoll    = 5 * time.Minute
	checkTimeout = 5 * time.Second
)

// Reasons of a PolicyBinding's Ready condition.
const (
	ready               = "Ready"
	endpointUnavailable = "EndpointUnavailable"
	tenantUnavailable   = "TenantUnavailable"
	invalidPolicy       = "InvalidPolicy"
)

// reporter tells on each PolicyBinding whether it can be used. No request depends on what it writes.
type reporter struct {
	*exchange
	endpointFault func() error
	lastFull      time.Time
	lastError     string
}

func (r *reporter) run(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		message := ""
		if err := r.report(ctx); err != nil && ctx.Err() == nil {
			message = err.Error()
			if message != r.lastError {
				log.Log.WithName("sts").Error(err, "cannot report on PolicyBindings")
			}
		}
		r.lastError = message
	}, reportPoll)
	return nil
}

func (r *reporter) report(ctx context.Context) (faults error) {
	namespaces := r.namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	full := time.Since(r.lastFull) > readyPoll
	if full {
		r.lastFull = time.Now()
	}
	var due []v1beta1.PolicyBinding
	for _, namespace := range namespaces {
		var list v1beta1.PolicyBindingList
		faults = errors.Join(faults, r.reader.List(ctx, &list, client.InNamespace(namespace)))
		for _, b := range list.Items {
			c := meta.FindStatusCondition(b.Status.Conditions, v2.ConditionReady)
			if full || c == nil || c.Status != metav1.ConditionTrue || c.ObservedGeneration != b.Generation {
				due = append(due, b)
			}
		}
	}
	if len(due) == 0 {
		return faults
	}
	fault := r.endpointFault()
	if _, err := r.authenticate(ctx, "probe"); errors.Is(err, errNoReviews) {
		fault = err
	}
	for _, b := range due {
		c := metav1.Condition{Type: v2.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: b.Generation}
		if fault != nil {
			c.Reason, c.Message = endpointUnavailable, "the STS endpoint: "+fault.Error()
		} else {
			c.Reason, c.Message = r.check(ctx, &b)
		}
		if c.Reason == ready {
			c.Status = metav1.ConditionTrue
		}
		if meta.SetStatusCondition(&b.Status.Conditions, c) {
			b.Status.CurrentState = c.Reason
			faults = errors.Join(faults, client.IgnoreNotFound(r.client.Status().Update(ctx, &b)))
		}
	}
	return faults
}

// check words its messages without the errors of the network, which differ each time.
func (r *reporter) check(ctx context.Context, b *v1beta1.PolicyBinding) (reason, message string) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var tenants v2.TenantList
	if r.reader.List(ctx, &tenants, client.InNamespace(b.Namespace)) != nil {
		return tenantUnavailable, "the operator cannot list the namespace's tenants"
	}
	tenant := pick(tenants.Items, b.Spec.Tenant)
	if tenant == nil {
		return tenantUnavailable, "the namespace has no such tenant; where it has several, name one in spec.tenant"
	}
	server, err := r.connect(ctx, tenant)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return tenantUnavailable, refused.message
	}
	var policies []policy.Policy
	var missing []string
	if err == nil {
		policies, missing, err = readPolicies(ctx, server, b.Spec.Policies)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return invalidPolicy, refused.message
	} else if err != nil {
		return tenantUnavailable, "the MinIO of tenant " + tenant.Name + " does not answer the operator, or does not let root read policies"
	}
	if len(missing) > 0 {
		return invalidPolicy, "MinIO has no policy " + status.List(missing) + "; any others are granted"
	}
	if _, err := policy.Session(policies, nil); err != nil {
		return invalidPolicy, err.Error()
	}
	return ready, subject(b.Spec.Application) + " gets " + strings.Join(b.Spec.Policies, ", ") + " on tenant " + tenant.Name
}
