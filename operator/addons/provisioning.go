package addons

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	"lockstep.local/lockstep/operator/addons/bucketdns"
	"lockstep.local/lockstep/operator/addons/provision"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// bucketPoll is how soon a bucket that a client made gets its name.
const bucketPoll = 3 * time.Second

// provisioning is the last word on users, buckets and the buckets that exist.
type provisioning struct {
	users    inquiry[provision.User]
	buckets  inquiry[v2.Bucket]
	listing  inquiry[struct{}]
	existing []string
	// rightless tells of the users who have no rights, and unnamed of the buckets that can have no Service.
	rightless, unnamed string
}

// inquiry keeps a tenant's many passes from each calling MinIO, and keeps a
// condition as it is while the servers restart.
type inquiry[T any] struct {
	input []T
	// generation gave the answer. Another may allow what this one refused.
	generation protocol.ID
	due        time.Time
	err        error
}

// ask calls a server if the input or the generation is new or the last answer
// is older than gap, and returns the latest answer.
func (q *inquiry[T]) ask(k *Keeper, input []T, gap time.Duration, call func(servers.Admin, protocol.Content) error) error {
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
	server, err := running.Dial(pod)
	if err == nil {
		err = call(server, running.Generation.Content)
	}
	if err != nil && status.FindingOf(err) == nil {
		// A server that hangs must not use up this tenant's worker.
		gap = max(status.ErrorRetry, 5*k.Clock().Sub(began))
		err = status.Wait(status.Retrying, err.Error())
	}
	*q = inquiry[T]{input: input, generation: running.Generation.ID, due: k.Clock().Add(gap), err: err}
	k.Report.RequeueWithin(gap)
	return err
}

var errNoServer = status.Wait(status.Verifying, "users, buckets and their names wait until MinIO serves")

func hasUsers(t *v2.Tenant) bool   { return len(t.Spec.Users) > 0 }
func hasBuckets(t *v2.Tenant) bool { return len(t.Spec.Buckets) > 0 }

func (k *Keeper) keepUsers(ctx context.Context) error {
	users, err := provision.ReadUsers(ctx, k.Reader, k.Tenant)
	if err != nil {
		return err
	}
	m := &k.Memory.provisioning
	err = m.users.ask(k, users, status.IdlePoll, func(server servers.Admin, running protocol.Content) (err error) {
		m.rightless, err = provision.KeepUsers(ctx, server, running, users, k.Report.Events)
		return err
	})
	k.Report.Status.ProvisionedUsers = err == nil
	return err
}

func (k *Keeper) rightlessUsers() string { return k.Memory.provisioning.rightless }

func (k *Keeper) forgetUsers(context.Context) error {
	k.Memory.provisioning.users, k.Report.Status.ProvisionedUsers = inquiry[provision.User]{}, false
	return nil
}

func (k *Keeper) keepBuckets(ctx context.Context) error {
	m, buckets := &k.Memory.provisioning, k.Tenant.Spec.Buckets
	err := m.buckets.ask(k, buckets, status.IdlePoll, func(server servers.Admin, _ protocol.Content) error {
		// The tenant is ready only once new buckets have their names too.
		m.listing.due = time.Time{}
		return provision.KeepBuckets(ctx, server, buckets, k.Report.Events)
	})
	k.Report.Status.ProvisionedBuckets = err == nil
	return err
}

func (k *Keeper) forgetBuckets(context.Context) error {
	k.Memory.provisioning.buckets, k.Report.Status.ProvisionedBuckets = inquiry[v2.Bucket]{}, false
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
	err := m.listing.ask(k, nil, bucketPoll, func(server servers.Admin, _ protocol.Content) (err error) {
		m.existing, err = provision.ListBuckets(ctx, server)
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
