package addons

import (
	"cmp"
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/operator/addons/bucketdns"
	"lockstep.local/lockstep/operator/addons/provision"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	// bucketPoll is how soon a bucket that a client made gets its name.
	bucketPoll = 3 * time.Second
	// sliceGap lies between two slices of a long list, and lets other tenants have the worker.
	sliceGap = 100 * time.Millisecond
)

// provisioning is the last word on policies, users, buckets and the buckets that exist.
type provisioning struct {
	policies inquiry[provision.Policy]
	users    inquiry[provision.User]
	buckets  inquiry[provision.Bucket]
	listing  inquiry[struct{}]
	existing []string
	// rightless tells of the users who have no rights, and unnamed of the buckets that can have no Service.
	rightless, unnamed string
	// notInEffect lists the buckets' fields that do nothing.
	notInEffect []string

	secrets    provision.Objects[corev1.Secret, *corev1.Secret]
	configMaps provision.Objects[corev1.ConfigMap, *corev1.ConfigMap]
}

// inquiry keeps a tenant's many passes from each calling MinIO, and keeps a
// condition as it is while the servers restart.
type inquiry[T any] struct {
	input []T
	sweep provision.Sweep[T]
	// generation gave the answer. Another may allow what this one refused.
	generation protocol.ID
	due        time.Time
	err        error
}

// ask calls a server if the input or the generation is new or the last answer
// is older than gap, and returns the latest answer.
func (q *inquiry[T]) ask(k *Keeper, input []T, gap time.Duration, call func(provision.Keeper) error) error {
	answered := !q.due.IsZero() && reflect.DeepEqual(q.input, input)
	var serving []string
	running := k.Servers
	if running != nil {
		serving = running.Serving()
	}
	if len(serving) == 0 && answered {
		return q.err
	} else if len(serving) == 0 {
		return errNoServer
	}
	if answered && q.generation == running.Generation.ID && k.Now.Before(q.due) {
		k.Report.RequeueWithin(q.due.Sub(k.Now))
		return q.err
	}
	pod, began := serving[rand.IntN(len(serving))], k.Clock()
	if q.generation != running.Generation.ID {
		q.sweep.Retry()
	}
	server, err := running.Dial(pod)
	if err == nil {
		err = call(provision.Keeper{Server: server, Running: running.Generation.Content, Events: k.Report.Events, Clock: k.Clock})
	}
	if finding := status.FindingOf(err); finding != nil && finding.Reason == provision.Provisioning {
		gap = sliceGap
	} else if err != nil && finding == nil {
		// A server that hangs must not use up this tenant's worker.
		gap = max(status.ErrorRetry, 5*k.Clock().Sub(began))
		err = status.Wait(status.Retrying, err.Error())
	}
	q.input, q.generation, q.due, q.err = input, running.Generation.ID, k.Clock().Add(gap), err
	k.Report.RequeueWithin(gap)
	return err
}

var errNoServer = status.Wait(status.Verifying, "policies, users, buckets and their names wait until MinIO serves")

func hasPolicies(t *v2.Tenant) bool { return len(t.Spec.Policies) > 0 }
func hasUsers(t *v2.Tenant) bool    { return len(t.Spec.Users) > 0 }
func hasBuckets(t *v2.Tenant) bool  { return len(t.Spec.Buckets) > 0 }

func (k *Keeper) keepPolicies(ctx context.Context) error {
	m := &k.Memory.provisioning
	policies, err := provision.ReadPolicies(ctx, m.configMaps.Begin(k.Reader, k.Tenant.Namespace, k.Inputs.ConfigMaps), k.Tenant)
	if err != nil {
		return err
	}
	return m.policies.ask(k, policies, status.IdlePoll, func(keeper provision.Keeper) error {
		wrote, err := keeper.KeepPolicies(ctx, &m.policies.sweep, policies)
		if wrote {
			// A user may have lacked just that policy.
			m.users.due = time.Time{}
			m.users.sweep.Retry()
		}
		return err
	})
}

func (k *Keeper) keepUsers(ctx context.Context) error {
	running := k.InUse()
	if running == nil {
		return errNoServer
	}
	m := &k.Memory.provisioning
	secrets := m.secrets.Begin(k.Reader, k.Tenant.Namespace, k.Inputs.Secrets)
	generator := provision.Generator{Client: k.Client, Secrets: secrets, Tenant: k.Tenant, Running: running.Content, ClusterDomain: k.ClusterDomain, Events: k.Report.Events}
	notGenerated := generator.Keep(ctx)
	users, err := provision.ReadUsers(ctx, secrets, k.Tenant, running.Content)
	if err != nil {
		return err
	}
	err = m.users.ask(k, users, status.IdlePoll, func(keeper provision.Keeper) (err error) {
		roster := provision.Roster{Keeper: keeper, Client: k.Client, Reader: k.Reader, Tenant: k.Tenant}
		if err := roster.Keep(ctx, users); err != nil {
			return err
		}
		m.rightless, err = keeper.KeepUsers(ctx, &m.users.sweep, users)
		return err
	})
	err = cmp.Or(notGenerated, err)
	k.Report.Status.ProvisionedUsers = err == nil
	return err
}

func (k *Keeper) rightlessUsers() string { return k.Memory.provisioning.rightless }

// forgetUsers disables the last of them.
func (k *Keeper) forgetUsers(ctx context.Context) error {
	err := k.keepUsers(ctx)
	k.Report.Status.ProvisionedUsers = false
	return err
}

func (k *Keeper) keepBuckets(ctx context.Context) error {
	m, buckets := &k.Memory.provisioning, provision.BucketsOf(k.Tenant, k.Draining)
	err := m.buckets.ask(k, buckets, status.IdlePoll, func(keeper provision.Keeper) (err error) {
		// The tenant is ready only once new buckets have their names too.
		m.listing.due = time.Time{}
		m.notInEffect, err = keeper.KeepBuckets(ctx, &m.buckets.sweep, buckets)
		return err
	})
	k.Report.Status.ProvisionedBuckets = err == nil
	k.Report.Status.NotInEffect = append(k.Report.Status.NotInEffect, m.notInEffect...)
	return err
}

func (k *Keeper) forgetBuckets(context.Context) error {
	m := &k.Memory.provisioning
	m.buckets, m.notInEffect, k.Report.Status.ProvisionedBuckets = inquiry[provision.Bucket]{}, nil, false
	return nil
}

func (k *Keeper) keepBucketDNS(ctx context.Context) error {
	domain := k.Tenant.BucketDomain(k.ClusterDomain)
	switch {
	case !k.Tenant.BucketDNSPossible():
		return status.Stall(status.InvalidSpec, "bucket DNS needs the S3 Service to be named minio: MinIO would take any other name for a bucket's")
	case k.Wanted != nil && !hasDomain(*k.Wanted, domain):
		return status.Stall(status.InvalidConfiguration, "bucket DNS needs "+domain+" in the MINIO_DOMAIN that you set")
	}
	if running := k.Committed(); running == nil || !hasDomain(running.Content, domain) {
		return status.Wait(status.Settling, "bucket DNS waits until the servers run with the domain "+domain)
	}
	m := &k.Memory.provisioning
	err := m.listing.ask(k, nil, bucketPoll, func(keeper provision.Keeper) (err error) {
		m.existing, err = provision.ListBuckets(ctx, keeper.Server)
		return err
	})
	if err != nil {
		return err
	}
	m.unnamed, err = k.bucketServices().Keep(ctx, m.existing)
	return err
}

func (k *Keeper) unnamedBuckets() string { return k.Memory.provisioning.unnamed }

func (k *Keeper) removeBucketDNS(ctx context.Context) error { return k.bucketServices().Remove(ctx) }

func (k *Keeper) bucketServices() bucketdns.Keeper {
	return bucketdns.Keeper{
		Client: k.Client, Reader: k.Reader, Applier: k.Applier, Tenant: k.Tenant, ClusterDomain: k.ClusterDomain, TLS: k.ServesTLS(),
	}
}

func hasDomain(c protocol.Content, domain string) bool {
	return slices.Contains(strings.Split(strings.TrimSpace(c.Getenv("MINIO_DOMAIN")), ","), domain)
}
