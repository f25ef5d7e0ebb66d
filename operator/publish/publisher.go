// Package publish keeps a tenant's record and generation Secret, and gets a
// generation to the agents: add it to the Secret, name it in the record, prune,
// nudge. The operator may die after any of these writes.
//
// A write that it sent may also land after its successor's. Each object has only
// its own compare-and-swap, so a generation is named or pruned only after the
// other object was written too, which makes a late write to that one conflict.
package publish

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Publisher serves one pass over one tenant. Call Load first.
type Publisher struct {
	// Snapshot has the record and the Secret as last read or written.
	snapshot.Snapshot
	Client client.Client
	// Reader is uncached.
	Reader client.Reader
	Events status.Events
	Memory *Memory

	configMap *corev1.ConfigMap
	secret    *corev1.Secret
	// swapped is set once this pass has written the record.
	swapped bool
}

// Memory outlives a pass. Losing it costs time or a restart, never safety.
type Memory struct {
	// data is the Secret's content when it was last seen.
	data   map[string][]byte
	pace   pace
	nudges map[string]nudge
	// renewed is when a certificate was last replaced within a generation.
	renewed time.Time
	// These identify what was last applied to the two objects.
	recordMetadata, secretMetadata string
}

func (p *Publisher) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.Tenant.Namespace, Name: name}
}

func (p *Publisher) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: p.Tenant.Namespace, Name: name,
		Labels:          map[string]string{v2.TenantLabel: p.Tenant.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.Tenant, v2.GroupVersion.WithKind(v2.Kind))},
	}
}

// checkOurs keeps us from overwriting a user's object that happens to have our name.
func (p *Publisher) checkOurs(kind string, object client.Object, hasOurKey bool) error {
	if hasOurKey || object.GetLabels()[v2.TenantLabel] == p.Tenant.Name {
		return nil
	}
	return status.Stall(status.UnusableState, "Lockstep needs the name of "+kind+" "+object.GetName()+", which it did not make; rename or delete that object")
}

// Load reads the record and the Secret, and replaces what is lost.
func (p *Publisher) Load(ctx context.Context) error {
	if err := p.loadRecord(ctx); err != nil {
		return err
	}
	return p.loadSecret(ctx)
}

// Read returns the Snapshot as Load would leave it, but stores nothing. Its Key is nil if the Secret lacks one.
func Read(ctx context.Context, reader client.Reader, s snapshot.Snapshot) (snapshot.Snapshot, error) {
	p := Publisher{Snapshot: s, Reader: reader}
	lost, err := p.readRecord(ctx)
	if lost != "" {
		p.Record = protocol.NewRecord("new", "", scheduledServers(s.Pods))
	}
	if err == nil {
		err = p.readSecret(ctx)
	}
	if err == nil {
		p.Key, err = p.secret.Data[names.GossipKey], p.decode(p.secret.Data)
	}
	return p.Snapshot, err
}
