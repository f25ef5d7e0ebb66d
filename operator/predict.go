package operator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/adopt"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Prediction is what the operator would do. It holds no secret value.
type Prediction struct {
	Namespace string `json:"namespace"`
	Tenant    string `json:"tenant"`
	// Effects is empty if nothing would happen. Refusals come first, and the rest in the order in which they happen.
	Effects []Effect `json:"effects"`
	// Notes tell of holds, and of what limits the prediction.
	Notes []string `json:"notes,omitempty"`
}

// Effect is one thing that would happen.
type Effect struct {
	Kind    EffectKind `json:"kind"`
	Message string     `json:"message"`
	// Reason is that of the Stalled condition, for a Refusal.
	Reason string `json:"reason,omitempty"`
	// Items names the pods, pools, PVCs, objects or settings concerned.
	Items []string `json:"items,omitempty"`
}

// EffectKind sorts effects by what they cost.
type EffectKind string

// The kinds of effect.
const (
	Refusal        EffectKind = "Refusal"
	LiveUpdate     EffectKind = "LiveUpdate"
	GrowVolumes    EffectKind = "GrowVolumes"
	Pause          EffectKind = "Pause"
	AddPool        EffectKind = "AddPool"
	Drain          EffectKind = "Drain"
	Roll           EffectKind = "Roll"
	ReplaceVolumes EffectKind = "ReplaceVolumes"
)

// Reads reports whether an edit of the Secret or ConfigMap concerns the tenant.
func Reads(t *v2.Tenant, object client.Object) bool {
	var read []string
	switch object.(type) {
	case *corev1.Secret:
		read = secretsOf(t)
	case *corev1.ConfigMap:
		read = configMapsOf(t)
	}
	return object.GetNamespace() == t.Namespace && slices.Contains(read, object.GetName())
}

// Predict says what the operator would do for a tenant if the edits were made:
// Tenants, Secrets and ConfigMaps, each as the API server would store it. That
// includes what is outstanding already. It writes nothing, and dials no MinIO.
func Predict(ctx context.Context, c client.Client, key client.ObjectKey, edits []client.Object) (Prediction, error) {
	ctx = logr.NewContext(ctx, logr.Discard())
	after, err := rehearse(ctx, c, key, edits)
	if err != nil {
		return Prediction{}, err
	}
	before := after
	if len(after.sets) > 0 {
		if before, err = rehearse(ctx, c, key, nil); err != nil && client.IgnoreNotFound(err) != nil {
			return Prediction{}, err
		}
		before = cmp.Or(before, after)
	}
	prediction, err := after.predict(ctx, before)
	if err != nil || before == after {
		return prediction, err
	}
	switch split, err := splits(ctx, c, before, after); {
	case err != nil:
		return Prediction{}, err
	case split:
		prediction.Notes = append(prediction.Notes, "the objects are applied one by one, and the first may go out alone, which costs a second pause")
	}
	outstanding, err := before.predict(ctx, before)
	predicted := func(e Effect) bool {
		return slices.ContainsFunc(prediction.Effects, func(other Effect) bool { return other.Kind == e.Kind })
	}
	if slices.ContainsFunc(outstanding.Effects, predicted) {
		note := "some of this is under way or outstanding even without the edit"
		if before.tenant.Status.CurrentState == v2.StateInitialized {
			note = "the tenant is Ready, yet this program finds work for it even without the edit: unless it has just been edited, use the plugin of the operator's release"
		}
		prediction.Notes = append(prediction.Notes, note)
	}
	return prediction, err
}

// splits reports whether one of the edits alone makes a generation that is neither the present nor the final one.
func splits(ctx context.Context, c client.Client, before, after *rehearsed) (bool, error) {
	edits, key := after.writes.edits, client.ObjectKeyFromObject(after.tenant)
	if len(edits) < 2 || before.wanted == nil || after.wanted == nil {
		return false, nil
	}
	for _, edit := range edits {
		if _, isTenant := edit.(*v2.Tenant); !Reads(before.tenant, edit) && (!isTenant || client.ObjectKeyFromObject(edit) != key) {
			continue
		}
		alone, err := rehearse(ctx, c, key, []client.Object{edit})
		if err != nil {
			return false, err
		}
		if alone.wanted == nil || alone.wanted.Same(*before.wanted) {
			continue
		}
		// Each rehearsal makes up a CA of its own for a new automatic certificate.
		content := *alone.wanted
		if content.CAs = after.wanted.CAs; !content.Same(*after.wanted) {
			return true, nil
		}
	}
	return false, nil
}

// rehearsed is a pass that has come as far as the child objects, and written nothing.
type rehearsed struct {
	*pass
	writes *rehearsal
	// stopped is set if a vital step found something to refuse.
	stopped bool
}

// rehearsedSteps are those of steps that decide. The later ones carry out.
var rehearsedSteps = []step{
	{(*pass).observe, true},
	{(*pass).inferOptions, true},
	{(*pass).loadState, true},
	{(*pass).recallData, true},
	{(*pass).guessReleases, true},
	{(*pass).keepKES, false},
	{(*pass).resolveInput, false},
	{(*pass).keepIssuer, false},
	{(*pass).planGeneration, false},
	{(*pass).drainPools, false},
	{(*pass).guardEdits, false},
	{(*pass).applyChildren, false},
}

func rehearse(ctx context.Context, c client.Client, key client.ObjectKey, edits []client.Object) (*rehearsed, error) {
	writes, tenant := newRehearsal(c, edits), &v2.Tenant{}
	if err := writes.Get(ctx, key, tenant); err != nil {
		return nil, err
	}
	// Adoption asks MinIO at every step, so it is not rehearsed.
	adopting := tenant.Annotations[v2.AdoptAnnotation] == adopt.Consent || tenant.Annotations[v2.AdoptAnnotation] == adopt.CheckOnly
	if adopting {
		delete(tenant.Annotations, v2.AdoptAnnotation)
	}
	r := newReconciler(writes, writes, writes, Options{DefaultMinIOImage: v2.DefaultImage, Signer: certs.NoSigner})
	r.dial = func(string, string, protocol.Content) (servers.Admin, error) {
		return nil, errors.New("a rehearsal dials nothing")
	}
	p := &pass{Reconciler: r, tenant: tenant, memory: r.remember(tenant), events: tenantEvents{writes, tenant}, began: r.now()}
	for _, s := range rehearsedSteps {
		err := s.run(p, ctx)
		p.note(ctx, err)
		if i := slices.IndexFunc(p.findings, func(f *status.Finding) bool { return f.Reason == status.Retrying }); i >= 0 {
			return nil, errors.New(p.findings[i].Message)
		}
		if err != nil && s.vital {
			if adopting && slices.ContainsFunc(p.findings, func(f *status.Finding) bool { return f.Reason == status.NotAdopted }) {
				return nil, errors.New("nothing can be predicted until it is adopted; kubectl lockstep adopt --dry-run says what adoption would do")
			}
			return &rehearsed{pass: p, writes: writes, stopped: true}, nil
		}
	}
	return &rehearsed{pass: p, writes: writes}, nil
}

// inferOptions reads the operator's settings off what it has made.
func (p *pass) inferOptions(context.Context) error {
	p.options.ClusterDomain = "cluster.local"
	for _, set := range p.sets {
		for _, c := range set.Spec.Template.Spec.InitContainers {
			for _, env := range c.Env {
				if c.Name == names.AgentContainer && env.Name == names.EnvClusterDomain {
					p.options.ClusterDomain = env.Value
				}
			}
		}
	}
	p.issuer.ClusterDomain = p.options.ClusterDomain
	return nil
}

// guessReleases stands in for the fetching of an image.
func (p *pass) guessReleases(context.Context) error {
	p.edits.guessReleases = true
	return nil
}

// keepIssuer undoes the one way in which a rehearsal differs: it asks no signer,
// so it renews under a CA of its own, where the operator would keep the CA.
func (p *pass) keepIssuer(context.Context) error {
	writes, _ := p.client.(*rehearsal)
	committed := p.publisher.Generation(p.publisher.Record.Committed)
	if p.bundle == nil || committed == nil {
		return nil
	}
	for _, object := range writes.updated {
		renewed, isSecret := object.(*corev1.Secret)
		for i, ca := range p.bundle.CAs {
			old := slices.IndexFunc(committed.CAs, func(f protocol.File) bool { return f.Path == ca.Path })
			if isSecret && old >= 0 && bytes.Equal(ca.Data, renewed.Data[corev1.ServiceAccountRootCAKey]) {
				p.bundle.CAs[i] = committed.CAs[old]
			}
		}
	}
	return nil
}
