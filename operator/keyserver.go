package operator

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/kes"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

var kesFeature = feature{
	condition: v2.ConditionKESReady,
	wanted:    func(t *v2.Tenant) bool { return t.Spec.KES != nil },
	run:       func(p *pass, _ context.Context) error { return p.kes.Err },
}

// keepKES comes before the generation is built, which needs its certificates. kesFeature reports its faults.
func (p *pass) keepKES(ctx context.Context) error {
	if p.tenant.Spec.KES == nil {
		return nil
	}
	keeper := kes.Keeper{Client: p.client, Reader: p.reader, Applier: p.applier, Issuer: p.issuer, DefaultImage: p.options.DefaultKESImage, Admit: p.admitKeyStore}
	p.kes = keeper.Keep(ctx, p.tenant, p.inUse(), p.publisher.Generation(p.publisher.Record.Verified))
	// Until every pod of KES has started on another key store, the way back to the former one stays open.
	served, judge := p.edits.served, &p.edits.judge
	inUse := served != nil && config.NeedsOwnKES(p.tenant, served.Content, p.options.ClusterDomain)
	if inUse && p.kes.Store != nil && (p.kes.Err == nil || !judge.Remembers(guard.KeyStore)) {
		judge.Learn(guard.Settings{guard.KeyStore: p.kes.Store})
	}
	return nil
}

func (p *pass) admitKeyStore(store []guard.Setting) error {
	answer := safety.WithoutLoss(p.edits.judge.Settings(guard.Settings{guard.KeyStore: store}))
	if answer.Verdict == safety.Yes {
		return nil
	}
	return status.Stall(answer.Reason, answer.Why)
}

// addKES puts the way to KES into the bundle. If that differs from what runs,
// the servers get their own renewed certificates here, however long the change waits.
func (p *pass) addKES(ctx context.Context, bundle *certs.Bundle) error {
	running := *bundle
	running.AddKES(certs.KESFilesOf(p.inUse()))
	bundle.AddKES(p.kes.Files)
	if (protocol.Content{CAs: running.CAs, Leaves: running.Leaves}).Same(protocol.Content{CAs: bundle.CAs, Leaves: bundle.Leaves}) {
		return nil
	}
	return p.publisher.RenewLeaves(ctx, running.CAs, running.Leaves)
}

// awaitsKES keeps a new tenant that wants encryption from starting without it.
func (p *pass) awaitsKES() bool {
	return p.tenant.Spec.KES != nil && p.kes.Files == nil && p.inUse() == nil
}

// kesMissing says why no server could start with that content, or is "".
func (p *pass) kesMissing(c protocol.Content) string {
	if p.tenant.Spec.KES == nil || p.kes.Serving || !config.NeedsOwnKES(p.tenant, c, p.options.ClusterDomain) {
		return ""
	}
	return "StatefulSet " + p.tenant.KESName() + " has no ready pod with a valid certificate, and MinIO cannot start without KES"
}

// kesHold keeps back a generation with which servers that run could not start again.
func (p *pass) kesHold() *status.Finding {
	if p.wanted == nil || p.inUse() == nil || p.kesMissing(*p.wanted) == "" {
		return nil
	}
	return status.Wait(kes.Unavailable, "the servers do not restart: "+p.kesMissing(*p.wanted))
}

// kesProgress passes changes of a KES StatefulSet's status. Its pods are not in the cache.
var kesProgress predicate.Predicate = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	set, isSet := e.ObjectNew.(*appsv1.StatefulSet)
	return isSet && set.Labels[v2.KESLabel] != ""
}}
