// Package preview says what the operator would do about an edit. It makes the
// reconciler's own decisions, on a reader that shows the edit as if it were made.
package preview

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/adopt"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/desired"
	"lockstep.local/lockstep/operator/edits"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/inputs"
	"lockstep.local/lockstep/operator/kes"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/watch"
)

// Predict says what the operator would do for a tenant if the edits were made:
// Tenants, Secrets and ConfigMaps, each as the API server would store it. That
// includes what is outstanding already. It writes nothing, and dials no MinIO.
func Predict(ctx context.Context, reader client.Reader, key client.ObjectKey, edited []client.Object) (Prediction, error) {
	ctx = logr.NewContext(ctx, logr.Discard())
	after, err := decide(ctx, overlay{reader, edited}, key)
	if err != nil {
		return Prediction{}, err
	}
	if len(after.Sets) == 0 {
		return after.predict(ctx, after)
	}
	before, err := decide(ctx, reader, key)
	if client.IgnoreNotFound(err) != nil {
		return Prediction{}, err
	}
	if err != nil {
		return after.predict(ctx, after)
	}
	prediction, err := after.predict(ctx, before)
	if err != nil {
		return Prediction{}, err
	}
	split, err := splits(ctx, before, after, edited)
	if err != nil {
		return Prediction{}, err
	}
	if split {
		prediction.Notes = append(prediction.Notes, "the objects are applied one by one, and the first may go out alone, which costs a second pause")
	}
	outstanding, err := before.predict(ctx, before)
	predicted := func(e Effect) bool {
		return slices.ContainsFunc(prediction.Effects, func(other Effect) bool { return other.Kind == e.Kind })
	}
	if slices.ContainsFunc(outstanding.Effects, predicted) {
		note := "some of this is under way or outstanding even without the edit"
		if before.Tenant.Status.CurrentState == v2.StateInitialized {
			note = "the tenant is Ready, yet this program finds work for it even without the edit: unless it has just been edited, use the plugin of the operator's release"
		}
		prediction.Notes = append(prediction.Notes, note)
	}
	return prediction, err
}

// splits reports whether one of the edits alone makes a generation that is neither the present nor the final one.
func splits(ctx context.Context, before, after *decision, edited []client.Object) (bool, error) {
	key := client.ObjectKeyFromObject(after.Tenant)
	if len(edited) < 2 || before.want.Content == nil || after.want.Content == nil {
		return false, nil
	}
	for _, edit := range edited {
		if _, isTenant := edit.(*v2.Tenant); !watch.Reads(before.Tenant, edit) && (!isTenant || client.ObjectKeyFromObject(edit) != key) {
			continue
		}
		alone, err := decide(ctx, overlay{before.reader, []client.Object{edit}}, key)
		if err != nil {
			return false, err
		}
		if alone.want.Content == nil || alone.want.Content.Same(*before.want.Content) {
			continue
		}
		// Each dry run makes up a CA of its own for a new automatic certificate.
		content := *alone.want.Content
		content.CAs = after.want.Content.CAs
		if !content.Same(*after.want.Content) {
			return true, nil
		}
	}
	return false, nil
}

// overlay reads the cluster as if the edits had been made.
type overlay struct {
	client.Reader
	edited []client.Object
}

func (o overlay) Get(ctx context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
	for _, edit := range o.edited {
		if client.ObjectKeyFromObject(edit) == key && reflect.TypeOf(edit) == reflect.TypeOf(into) {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(edit.DeepCopyObject()).Elem())
			return nil
		}
	}
	return o.Reader.Get(ctx, key, into, opts...)
}

// decision is how far the reconciler would get before it acts. Its want.Plan is nil if something stops it sooner.
type decision struct {
	snapshot.Snapshot
	reader   client.Reader
	reviewer *edits.Reviewer
	in       inputs.Resolved
	want     desired.State
	// live are the objects that change without a pod's restart, and pools those whose StatefulSet would be applied.
	live     []client.Object
	pools    []string
	findings []*status.Finding
}

func decide(ctx context.Context, reader client.Reader, key client.ObjectKey) (*decision, error) {
	tenant := &v2.Tenant{}
	if err := reader.Get(ctx, key, tenant); err != nil {
		return nil, err
	}
	observed, err := snapshot.Read(ctx, reader, tenant, time.Now())
	if err != nil {
		return nil, err
	}
	d := &decision{Snapshot: observed, reader: reader}
	options := desired.Options{Options: render.Options{ClusterDomain: clusterDomain(observed)}, DefaultMinIOImage: v2.DefaultImage}
	if err := d.load(ctx, options); err != nil {
		return d, d.note(err)
	}
	issuer := &certs.Issuer{Reader: reader, ClusterDomain: options.ClusterDomain, Signer: certs.NoSigner, DryRun: true}
	d.in = inputs.Resolver{Reader: reader, Issuer: issuer, KES: kes.Keeper{Reader: reader, Issuer: issuer}}.Resolve(ctx, d.Snapshot, d.reviewer.Stamps, d.reviewer)
	d.want = d.reviewer.Review(ctx, desired.Of(d.Snapshot, d.reviewer.Stamps, d.in.Inputs, options))
	if err := d.note(slices.Concat(d.in.Faults, d.want.Faults)...); err != nil {
		return nil, err
	}
	d.findings = slices.Concat(d.findings, d.want.Plan.Undrained(), []*status.Finding{d.want.Images.Blocked, d.want.Objection})
	var faults []error
	d.live, d.pools, faults = children.DryRun(ctx, reader, tenant, d.want.Objects)
	return d, d.note(faults...)
}

// load reads what is stored, and takes what is lost for empty.
func (d *decision) load(ctx context.Context, options desired.Options) error {
	state, err := adopt.ReadState(ctx, d.reader, d.Tenant)
	if err != nil {
		return err
	}
	if adopt.Unfinished(state, d.Snapshot) {
		// Adoption asks MinIO at every step. Without consent, it only says why it does nothing.
		if asked := d.Tenant.Annotations[v2.AdoptAnnotation]; state.UnderWay() || asked == adopt.Consent || asked == adopt.CheckOnly {
			return errors.New("nothing can be predicted until it is adopted; kubectl lockstep adopt --dry-run says what adoption would do")
		}
		adopter := adopt.Adopter{Reader: d.reader, Tenant: d.Tenant, State: state}
		if err := adopter.Step(ctx); err != nil {
			return err
		}
	}
	state.Inherit(d.Tenant)
	d.Snapshot, err = publish.Read(ctx, d.reader, d.Snapshot)
	if err != nil {
		return err
	}
	stamps, err := pools.ReadStamps(ctx, d.reader, nil, d.Tenant)
	if err != nil {
		return err
	}
	d.reviewer = &edits.Reviewer{
		Snapshot: d.Snapshot, Reader: d.reader, Stamps: stamps, ClusterDomain: options.ClusterDomain, Rounds: guard.Rounds, GuessReleases: true, Memory: &edits.Memory{},
	}
	_, err = d.reviewer.Recall(ctx)
	return err
}

// note keeps the errors that are findings, and returns the first other one.
func (d *decision) note(errs ...error) error {
	for _, err := range errs {
		finding := status.FindingOf(err)
		if err != nil && finding == nil {
			return err
		}
		d.findings = append(d.findings, finding)
	}
	return nil
}

// clusterDomain reads that setting of the operator off what it has made.
func clusterDomain(s snapshot.Snapshot) string {
	for _, set := range s.Sets {
		for _, c := range set.Spec.Template.Spec.InitContainers {
			for _, env := range c.Env {
				if c.Name == names.AgentContainer && env.Name == names.EnvClusterDomain {
					return env.Value
				}
			}
		}
	}
	return "cluster.local"
}
