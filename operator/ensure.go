package operator

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/adopt"
	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/edits"
	"lockstep.local/lockstep/operator/inputs"
	"lockstep.local/lockstep/operator/kes"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
)

// stored has the keepers of what Lockstep stores for a tenant: the record and the Secret, and the two annotations of its PVCs.
type stored struct {
	publisher *publish.Publisher
	stamps    *pools.Stamps
	reviewer  *edits.Reviewer
}

// ensure brings about all that deciding needs: an adopted tenant, its stored state, its certificates and its key server.
func (r *Reconciler) ensure(ctx context.Context, s snapshot.Snapshot, m *memory, report *status.Report) (stored, desired.Inputs, error) {
	publisher := &publish.Publisher{Snapshot: s, Client: r.client, Reader: r.reader, Events: report.Events, Memory: &m.publish}
	adopter := adopt.Adopter{
		Options: adopt.Options{Options: r.options.Options.Options, Dial: r.servers.Dial}, Client: r.client, Reader: r.reader, Applier: r.applier,
		Report: report, Publisher: new(*publisher), Tenant: s.Tenant, Now: r.now, Healing: &m.heal,
	}
	if err := adopter.Finish(ctx, s); err != nil {
		return stored{}, desired.Inputs{}, err
	}
	st, err := r.load(ctx, publisher, m)
	if err != nil {
		return stored{}, desired.Inputs{}, err
	}
	keeper := kes.Keeper{Client: r.client, Reader: r.reader, Applier: r.applier, Issuer: r.issuer, DefaultImage: r.options.DefaultKESImage}
	in := inputs.Resolver{Reader: r.reader, Issuer: r.issuer, KES: keeper}.Resolve(ctx, publisher.Snapshot, st.stamps, st.reviewer)
	report.Note(ctx, in.Faults...)
	for _, bundle := range in.Renewals {
		report.Status.Certificates = bundle.Status
		report.RequeueWithin(bundle.RenewAt.Sub(s.Now))
		if err := publisher.RenewLeaves(ctx, bundle.CAs, bundle.Leaves); err != nil {
			report.Note(ctx, err)
			in.Bundle = nil
			break
		}
	}
	if in.Bundle != nil {
		report.Warn("CertificateExpiring", in.Bundle.Expiring(s.Tenant, s.Now), s.Now)
		report.Warn("CertificateNames", in.Bundle.Notices, s.Now)
	}
	report.Warn("DoubtfulCredentials", in.Doubts, s.Now)
	return st, in.Inputs, nil
}

// load reads what is stored, and replaces what is lost.
func (r *Reconciler) load(ctx context.Context, publisher *publish.Publisher, m *memory) (stored, error) {
	if err := r.loadRecord(ctx, publisher); err != nil {
		return stored{}, err
	}
	s := publisher.Snapshot
	stamps, err := pools.ReadStamps(ctx, r.reader, r.client, s.Tenant)
	if err != nil {
		return stored{}, err
	}
	if err := stamps.MarkNewcomers(ctx, s.Record); err != nil {
		return stored{}, err
	}
	reviewer := &edits.Reviewer{
		Snapshot: s, Reader: r.reader, Stamps: stamps, Servers: r.servers.Verified(s),
		ClusterDomain: r.options.ClusterDomain, Rounds: r.digestRounds, Memory: &m.edits,
	}
	revertHarms, err := reviewer.Recall(ctx)
	if revertHarms {
		err = publisher.ForgoRevert(ctx)
	}
	return stored{publisher, stamps, reviewer}, err
}

// loadRecord is the publisher's Load, for which a record that the agents have falsified counts as lost (rule 4).
func (r *Reconciler) loadRecord(ctx context.Context, publisher *publish.Publisher) error {
	if err := publisher.Load(ctx); err != nil {
		return err
	}
	falsified := desired.CheckRecord(publisher.Snapshot)
	if falsified == nil {
		return nil
	}
	t, rec := publisher.Tenant, publisher.Record
	stale := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: names.Record(t.Name)}}
	if err := r.client.Delete(ctx, stale, client.Preconditions{UID: new(types.UID(rec.UID)), ResourceVersion: &rec.Stamp}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the record: %w", err)
	}
	if err := publisher.Load(ctx); err != nil {
		return err
	}
	// Whoever may write the record may also give it a finalizer.
	if publisher.Record.UID == rec.UID {
		return status.Stall(status.UnusableState, fmt.Sprintf("ConfigMap %s is not believed, because %v, and cannot be deleted; remove its finalizers", stale.Name, falsified))
	}
	publisher.Events.Warning("RecordRefused", fmt.Sprintf("the record was not believed, because %v; only the tenant's service account and the operator should write it", falsified))
	return nil
}
