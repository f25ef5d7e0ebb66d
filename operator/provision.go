package operator

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/bucketdns"
	"lockstep.local/lockstep/operator/provision"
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
	// unnamed tells of the buckets that can have no Service.
	unnamed string
}

// inquiry keeps a tenant's many passes from each calling MinIO, and keeps a
// condition as it is while the servers restart.
type inquiry[T comparable] struct {
	input []T
	// generation gave the answer. Another may allow what this one refused.
	generation protocol.ID
	due        time.Time
	err        error
}

// ask calls a server if the input or the generation is new or the last answer
// is older than gap, and returns the latest answer.
func (q *inquiry[T]) ask(p *pass, input []T, gap time.Duration, call func(servers.Admin, protocol.Content) error) error {
	answered := !q.due.IsZero() && slices.Equal(q.input, input)
	var serving []string
	running := p.servers()
	if running != nil {
		serving = running.Serving()
	}
	if len(serving) == 0 && answered {
		return q.err
	} else if len(serving) == 0 {
		return errNoServer
	}
	if answered && q.generation == running.Generation.ID && p.began.Before(q.due) {
		p.requeueWithin(q.due.Sub(p.began))
		return q.err
	}
	pod, began := serving[rand.IntN(len(serving))], p.now()
	server, err := running.Dial(pod)
	if err == nil {
		err = call(server, running.Generation.Content)
	}
	if err != nil && !is[*status.Finding](err) {
		// A server that hangs must not use up this tenant's worker.
		gap = max(errorRetry, 5*p.now().Sub(began))
		err = status.Wait(status.Retrying, err.Error())
	}
	*q = inquiry[T]{input: input, generation: running.Generation.ID, due: p.now().Add(gap), err: err}
	p.requeueWithin(gap)
	return err
}

var errNoServer = status.Wait(status.Verifying, "users, buckets and their names wait until MinIO serves")

func hasUsers(t *v2.Tenant) bool   { return len(t.Spec.Users) > 0 }
func hasBuckets(t *v2.Tenant) bool { return len(t.Spec.Buckets) > 0 }

func (p *pass) keepUsers(ctx context.Context) error {
	users, err := provision.ReadUsers(ctx, p.reader, p.tenant)
	if err != nil {
		return err
	}
	err = p.memory.provisioning.users.ask(p, users, idlePoll, func(server servers.Admin, running protocol.Content) error {
		return provision.KeepUsers(ctx, server, running, users, p.events)
	})
	p.tenant.Status.ProvisionedUsers = err == nil
	return err
}

func (p *pass) forgetUsers(context.Context) error {
	p.memory.provisioning.users, p.tenant.Status.ProvisionedUsers = inquiry[provision.User]{}, false
	return nil
}

func (p *pass) keepBuckets(ctx context.Context) error {
	m, buckets := &p.memory.provisioning, p.tenant.Spec.Buckets
	err := m.buckets.ask(p, buckets, idlePoll, func(server servers.Admin, _ protocol.Content) error {
		// The tenant is ready only once new buckets have their names too.
		m.listing.due = time.Time{}
		return provision.KeepBuckets(ctx, server, buckets, p.events)
	})
	p.tenant.Status.ProvisionedBuckets = err == nil
	return err
}

func (p *pass) forgetBuckets(context.Context) error {
	p.memory.provisioning.buckets, p.tenant.Status.ProvisionedBuckets = inquiry[v2.Bucket]{}, false
	return nil
}

func (p *pass) keepBucketDNS(ctx context.Context) error {
	domain := p.tenant.BucketDomain(p.options.ClusterDomain)
	switch {
	case !p.tenant.BucketDNSPossible():
		return status.Stall(status.InvalidSpec, "bucket DNS needs the S3 Service to be named minio: MinIO would take any other name for a bucket's")
	case p.wanted != nil && !hasDomain(*p.wanted, domain):
		return status.Stall(status.InvalidConfiguration, "bucket DNS needs "+domain+" in the MINIO_DOMAIN that you set")
	}
	if running := p.publisher.Generation(p.publisher.Record.Committed); running == nil || !hasDomain(running.Content, domain) {
		return status.Wait(status.Settling, "bucket DNS waits until the servers run with the domain "+domain)
	}
	m := &p.memory.provisioning
	err := m.listing.ask(p, nil, bucketPoll, func(server servers.Admin, _ protocol.Content) (err error) {
		m.existing, err = provision.ListBuckets(ctx, server)
		return err
	})
	if err != nil {
		return err
	}
	m.unnamed, err = p.bucketServices().Keep(ctx, m.existing)
	return err
}

func (p *pass) unnamedBuckets() string { return p.memory.provisioning.unnamed }

func (p *pass) removeBucketDNS(ctx context.Context) error { return p.bucketServices().Remove(ctx) }

func (p *pass) bucketServices() bucketdns.Keeper {
	return bucketdns.Keeper{
		Client: p.client, Reader: p.reader, Applier: p.applier, Tenant: p.tenant, ClusterDomain: p.options.ClusterDomain, TLS: p.servesTLS(),
	}
}

func hasDomain(c protocol.Content, domain string) bool {
	return slices.Contains(strings.Split(strings.TrimSpace(c.Getenv("MINIO_DOMAIN")), ","), domain)
}
