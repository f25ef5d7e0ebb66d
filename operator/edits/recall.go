package edits

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/images"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// releaseTimeout bounds the question for the running release, which a dead peer slows down.
const releaseTimeout = 5 * time.Second

// Recall reads from the PVCs what the drives depend on, and adds what has run since. It
// reports whether the agents must be kept from going back to the verified generation.
func (r *Reviewer) Recall(ctx context.Context) (revertHarms bool, err error) {
	stored := guard.NewMemory(string(r.Tenant.UID), r.Rounds)
	for _, claim := range r.Stamps.Claims() {
		text := claim.Annotations[guard.Annotation]
		if text == "" {
			continue
		}
		m, err := guard.Decode(text)
		if err != nil {
			return false, status.Stall(status.UnusableState, fmt.Sprintf("the annotation %s of PVC %s is %v; upgrade the operator, or remove it from that PVC", guard.Annotation, claim.Name, err))
		}
		if m.Revision > stored.Revision {
			stored = m
		}
	}
	r.stored, r.keyFiles = stored.Encode(), config.NewKeyFiles(r.Reader, r.Tenant.Namespace)
	r.judge = guard.Judge{
		Memory: stored, Digests: &r.Memory.digests, Key: r.Key, Consents: r.Tenant.Annotations[v2.AcceptLossAnnotation],
		RemoveKES: r.Tenant.Annotations[v2.RemoveKESAnnotation] == "true", OwnKES: config.KESEndpoint(r.Tenant, r.ClusterDomain),
	}
	r.served = r.lastServed()
	if err := r.learnSettings(ctx); err != nil {
		return false, err
	}
	r.learnRelease(ctx)
	return r.revertHarms(ctx)
}

// lastServed returns the generation with which clients have last stored data. It is nil
// if that is none that the record names, and then the PVCs' memory stands.
func (r *Reviewer) lastServed() *protocol.Generation {
	rec, blank := r.Record, r.judge.Memory.Blank()
	running := r.Running()
	switch {
	case rec.Committed == nil:
		return running
	case rec.HasFailed(rec.Proposed) && !rec.Proposed.Is(rec.Committed) && !blank:
		// The agents have gone back, but the failed generation may have served first.
		return nil
	case rec.Verified.Is(rec.Committed), running != nil && running.ID == rec.Committed.ID:
		return r.Generation(rec.Committed)
	case blank:
		return r.Generation(rec.Verified)
	}
	return nil
}

func (r *Reviewer) learnSettings(ctx context.Context) error {
	served, judge := r.served, &r.judge
	if served == nil {
		return nil
	}
	settings := guard.SettingsOf(served.Content)
	// Only a first key is taken from a file on trust. A later one may be an edit that no server has read yet.
	if !judge.Remembers(guard.StaticKey) {
		var err error
		settings, err = r.settingsOf(ctx, served.Content)
		if err != nil {
			return err
		}
	}
	if !config.NeedsOwnKES(r.Tenant, served.Content, r.ClusterDomain) {
		settings[guard.KeyStore] = nil
	}
	judge.Learn(settings)
	return nil
}

func (r *Reviewer) learnRelease(ctx context.Context) {
	rec, judge := r.Record, &r.judge
	if rec.Committed == nil {
		// A record that is lost may have committed what was proposed in it.
		if m := judge.Memory; m.ProposedIn != "" && m.ProposedIn != rec.UID && r.Running() == nil {
			judge.LearnRelease(m.Proposed)
		}
		return
	}
	// What a moved tag has brought to a pod does not run.
	pods := maps.Clone(r.Pods)
	maps.DeleteFunc(pods, func(name string, _ *corev1.Pod) bool { return r.Pods.Agent(name).LacksBinary })
	committed := guard.Server{Image: rec.Committed.Image}
	if releases := images.Releases(pods, committed.Image); len(releases) == 1 {
		committed.Release = releases[0]
	}
	judge.LearnRelease(committed)
	if judge.Memory.Ran[0].Release == "" {
		committed.Release = r.askRelease(ctx)
		judge.LearnRelease(committed)
	}
}

// askRelease is for servers whose agents report none. It returns "" without an answer.
func (r *Reviewer) askRelease(ctx context.Context) (release string) {
	running := r.Servers
	if running == nil || len(running.Serving()) == 0 || r.Now.Sub(r.Memory.askedRelease) < status.IdlePoll {
		return ""
	}
	instances, err := servers.Ask(ctx, running, running.Serving()[0], releaseTimeout, servers.Admin.Instances)
	for _, instance := range instances {
		if instance.Online {
			release = guard.ReleaseOf(instance.Version)
		}
	}
	if err != nil || release == "" {
		r.Memory.askedRelease = r.Now
	}
	return release
}

// revertHarms is for a generation with a new key that serves on some pods and is
// not verified on all. Going back would hide what those pods have encrypted.
func (r *Reviewer) revertHarms(ctx context.Context) (bool, error) {
	verified := r.Generation(r.Record.Verified)
	if r.served == nil || verified == nil || r.served.ID == verified.ID || r.Record.Committed == nil {
		return false, nil
	}
	settings, err := r.settingsOf(ctx, verified.Content)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(r.judge.Settings(settings), func(loss guard.Loss) bool { return loss.Encrypted }), nil
}

// Store puts the memory on each PVC that lacks it.
func (r *Reviewer) Store(ctx context.Context, c client.Client) error {
	m := r.judge.Memory
	if m.Encode() != r.stored {
		m.Revision++
	}
	if m.Revision == 0 {
		return nil
	}
	for _, claim := range r.Stamps.Claims() {
		if err := children.Annotate(ctx, c, claim, guard.Annotation, m.Encode()); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
