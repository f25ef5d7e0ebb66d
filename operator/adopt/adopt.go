// Package adopt takes over a tenant that minio/operator made, while it serves.
//
// Old pods have no agent, so no round can end until the last of them is gone.
// Adoption therefore asks the servers what they run and makes that the first
// generation, which a new pod can start beside old ones. It replaces the pods,
// and leaves the way from that generation to the spec's to an ordinary round.
//
// Every step follows from the State and the live objects, so the operator may
// die after any write.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/heal"
	"lockstep.local/lockstep/operator/publish"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// Values of the Tenant's annotation lockstep/adopt.
const (
	Consent = "true"
	// CheckOnly runs the checks and changes nothing.
	CheckOnly = "check"
	// Release has Lockstep leave the tenant alone, so that minio/operator can have it back.
	Release = "release"
)

// Options are the operator's settings. Without a ClusterDomain, the old pods' is taken.
type Options struct {
	render.Options
	// Dial is nil where pods are out of reach. The checks that ask MinIO are then skipped.
	Dial servers.Dialer
}

// servers reaches old and new pods alike, with the credentials of that content.
func (o Options) servers(t *v2.Tenant, pods snapshot.Pods, gen protocol.Content) *servers.Servers {
	return servers.Access{Dial: o.Dial, ClusterDomain: o.ClusterDomain}.To(t, protocol.Generation{Content: gen}, pods)
}

// Adopter serves one pass over one tenant.
type Adopter struct {
	Options
	Client client.Client
	// Reader is uncached.
	Reader  client.Reader
	Applier *children.Applier
	Report  *status.Report
	// Publisher has not loaded anything yet, since that would write.
	Publisher *publish.Publisher
	Tenant    *v2.Tenant
	Healing   *heal.Memory
	// State is nil before adoption has begun. Step keeps it up to date.
	State *State
	// Now is a clock, because a survey can take longer than a pod needs to leave its Service.
	Now func() time.Time

	objects
}

// Step takes adoption one step further. It returns nil once the tenant is
// Lockstep's, and otherwise a status.Finding or an error.
func (a *Adopter) Step(ctx context.Context) (err error) {
	if a.objects, err = readObjects(ctx, a.Reader, a.Tenant); err != nil {
		return err
	}
	asked, old := a.Tenant.Annotations[v2.AdoptAnnotation], a.oldObjects()
	begun := a.State != nil && (a.State.Phase != Checked || len(a.oldSets()) < len(a.sets))
	switch {
	case asked == Release:
		return a.halt(ctx, "Lockstep has released this tenant, and changes nothing of it while %s is %q", v2.AdoptAnnotation, Release)
	case len(old) == 0 && !a.State.UnderWay():
		return nil
	case begun && a.State.Phase != Checked && (len(a.oldSets()) > 0 || a.State.Phase == Done):
		return a.halt(ctx, "minio/operator has taken back %s, so Lockstep leaves this tenant alone. To adopt it again, stop minio/operator, "+
			"wait until all pods are of its making, and delete ConfigMap %s", status.List(old), StateName(a.Tenant))
	case begun && asked != Consent:
		return a.halt(ctx, "adoption is half done; set %s to %q to go on, or to %q to go back", v2.AdoptAnnotation, Consent, Release)
	case asked != Consent && asked != CheckOnly:
		return a.halt(ctx, "minio/operator made %s, so Lockstep leaves this tenant alone; set the annotation %s to %q for a report, or to %q to adopt it",
			status.List(old), v2.AdoptAnnotation, CheckOnly, Consent)
	case !begun:
		if err := a.begin(ctx); err != nil {
			return err
		}
	default:
		if err := a.load(ctx); err != nil {
			return err
		}
	}
	return a.proceed(ctx)
}

// halt stops adoption where it stands, with every ready pod in the Service.
func (a *Adopter) halt(ctx context.Context, format string, args ...any) error {
	if a.State.UnderWay() {
		if err := a.narrowService(ctx, false); err != nil {
			return err
		}
	}
	return status.Stall(status.NotAdopted, fmt.Sprintf(format, args...))
}

func (a *Adopter) load(ctx context.Context) error {
	a.Publisher.Pods = a.pods
	return a.Publisher.Load(ctx)
}

// begin runs the checks and stores what they found. It is repeated until a
// StatefulSet has changed, so that what it found is never old.
func (a *Adopter) begin(ctx context.Context) error {
	in, err := inspect(ctx, a.Reader, a.Tenant, a.objects, a.Options, a.Now())
	switch {
	case err != nil:
		return err
	case !in.report.Passed():
		return a.halt(ctx, "this tenant cannot be adopted yet, and nothing was changed: %s", in.report.summary())
	case a.Tenant.Annotations[v2.AdoptAnnotation] == CheckOnly:
		return a.halt(ctx, "every check passes, and nothing was changed: %s", in.report.summary())
	case a.Tenant.Paused():
		return a.halt(ctx, "every check passes; adoption begins once the annotation %s is removed", v2.PausedAnnotation)
	}
	if err := a.pullImage(ctx, in.tenant); err != nil {
		return err
	}
	if err := a.load(ctx); err != nil {
		return err
	}
	again, before := a.State != nil, ptr.Deref(a.State, State{})
	ran, err := a.store(ctx, in.found, before.Generation)
	first := ran
	if err == nil && in.skipsAhead {
		first, err = a.store(ctx, in.wanted, before.First)
	}
	if err != nil {
		return err
	}
	in.state.Generation, in.state.Number, in.state.First = ran.ID, ran.Number, first.ID
	if err := a.save(ctx, in.state); err != nil || again {
		return err
	}
	a.Report.Events.Normal("AdoptionBegun", in.report.summary())
	if len(in.state.Differences) > 0 {
		a.Report.Events.Warning("RunningDiffers", in.state.describeDifferences())
	}
	return nil
}

// store keeps the generation of an earlier try, if that has the same content.
func (a *Adopter) store(ctx context.Context, content protocol.Content, earlier protocol.ID) (protocol.Generation, error) {
	if g := a.Publisher.Generation(&protocol.Ref{ID: earlier}); g != nil && g.Same(content) {
		return *g, nil
	}
	return a.Publisher.Store(ctx, content)
}

func (a *Adopter) proceed(ctx context.Context) error {
	ran, gen := a.Publisher.Generation(&protocol.Ref{ID: a.State.Generation}), a.Publisher.Generation(&protocol.Ref{ID: a.State.First})
	gen = cmp.Or(gen, ran)
	if ran == nil {
		return a.halt(ctx, "the generation Secret has lost what the servers run; restore it, or go back by setting %s to %q", v2.AdoptAnnotation, Release)
	}
	t := a.Tenant.DeepCopy()
	a.State.Inherit(t)
	if err := a.State.fits(t, gen.Pools); err != nil {
		return a.halt(ctx, "adoption waits: %v", err)
	}
	var err error
	if a.State.AtOnce {
		err = a.Publisher.ProposeFirst(ctx, *gen, *ran)
	} else {
		gen, err = a.reviseHidden(ctx, gen)
		if err == nil {
			err = a.Publisher.Install(ctx, *gen)
		}
	}
	if err != nil {
		return err
	}
	if err := a.takeOver(ctx, t, gen); err != nil {
		return err
	}
	if _, err := a.Publisher.Nudge(ctx); err != nil {
		return err
	}
	if err := a.replacePods(ctx, gen, ran); err != nil {
		return err
	}
	if err := a.narrowService(ctx, false); err != nil {
		return err
	}
	if err := a.enter(ctx, Done); err != nil {
		return err
	}
	a.Report.Events.Normal("Adopted", a.State.Summary())
	return nil
}

// reviseHidden follows the Secret for the values that MinIO does not show. If
// one was wrong the first new pod cannot join, and this is how its owner fixes
// that. Once a new pod has joined, they are proven.
func (a *Adopter) reviseHidden(ctx context.Context, gen *protocol.Generation) (*protocol.Generation, error) {
	proven := slices.ContainsFunc(gen.Pools.Members(), func(pod string) bool { return a.pods.Running(pod) != 0 })
	if proven || len(a.State.Hidden) == 0 {
		return gen, nil
	}
	values, err := readUserValues(ctx, a.Reader, a.Tenant, a.State.Sidecar)
	if err != nil {
		return nil, err
	}
	content := gen.Content
	content.Env = slices.Clone(content.Env)
	for i, v := range content.Env {
		if value, set := values[v.Name]; set && slices.Contains(a.State.Hidden, v.Name) {
			content.Env[i].Value = value
		}
	}
	if content.Same(gen.Content) {
		return gen, nil
	}
	revised, err := a.Publisher.Store(ctx, content)
	if err != nil {
		return nil, err
	}
	next := *a.State
	next.Generation, next.Number, next.First = revised.ID, revised.Number, revised.ID
	return &revised, a.save(ctx, next)
}

func wait(format string, args ...any) error {
	return status.Wait(status.Adopting, fmt.Sprintf(format, args...))
}
