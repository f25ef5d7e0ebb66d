// Package publish keeps a tenant's record and generation Secret, and gets a
// generation to the agents: add it to the Secret, name it in the record, prune,
// nudge. The operator may die after any of these writes.
//
// A write that it sent may also land after its successor's. Each object has only
// its own compare-and-swap, so a generation is named or pruned only after the
// other object was written too, which makes a late write to that one conflict.
package publish

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Publisher serves one pass over one tenant. Call LoadRecord and LoadSecret first.
type Publisher struct {
	Client client.Client
	// Reader is uncached.
	Reader client.Reader
	Events status.Events
	Tenant *v2.Tenant
	Pods   status.Pods
	Memory *Memory
	Now    time.Time

	// Record is the record as last read or written.
	Record protocol.Record

	configMap   *corev1.ConfigMap
	secret      *corev1.Secret
	generations map[protocol.ID]protocol.Generation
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
}

// Generation returns the generation that ref names, or nil if the Secret lacks it.
func (p *Publisher) Generation(ref *protocol.Ref) *protocol.Generation {
	if ref == nil {
		return nil
	}
	if g, found := p.generations[ref.ID]; found {
		return &g
	}
	return nil
}

// Running returns the newest generation of the Secret that a pod runs, or nil.
// It is what is left of a lost record.
func (p *Publisher) Running() *protocol.Generation {
	var newest *protocol.Generation
	for _, g := range p.generations {
		for name := range p.Pods {
			if p.Pods.Running(name) == g.Number && (newest == nil || g.Number > newest.Number) {
				newest = &g
			}
		}
	}
	return newest
}

// Key returns a secret that lasts as long as the generation Secret, and that users need never see.
func (p *Publisher) Key() []byte { return p.secret.Data[names.GossipKey] }

// Objects returns the record's ConfigMap and the Secret, as last read or written.
func (p *Publisher) Objects() (*corev1.ConfigMap, *corev1.Secret) { return p.configMap, p.secret }

var asLockstep = client.FieldOwner(names.FieldManager)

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
