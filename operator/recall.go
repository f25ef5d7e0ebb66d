package operator

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/annotations"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/operator/images"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// releaseTimeout bounds the question for the running release, which a dead peer slows down.
const releaseTimeout = 5 * time.Second

// recallData reads from the PVCs what the drives depend on, and adds what has run since.
func (p *pass) recallData(ctx context.Context) error {
	stored := guard.NewMemory(string(p.tenant.UID), p.digestRounds)
	for _, claim := range p.ledger.Claims() {
		text := claim.Annotations[guard.Annotation]
		if text == "" {
			continue
		}
		m, err := guard.Decode(text)
		if err != nil {
			return status.Stall(status.UnusableState, fmt.Sprintf("the annotation %s of PVC %s is %v; upgrade the operator, or remove it from that PVC", guard.Annotation, claim.Name, err))
		}
		if m.Revision > stored.Revision {
			stored = m
		}
	}
	p.edits = edits{stored: stored.Encode(), keyFiles: config.NewKeyFiles(p.reader, p.tenant.Namespace), judge: guard.Judge{
		Memory: stored, Digests: &p.memory.edits.digests, Key: p.publisher.Key(), Consents: p.tenant.Annotations[v2.AcceptLossAnnotation],
		RemoveKES: p.tenant.Annotations[v2.RemoveKESAnnotation] == "true", OwnKES: config.KESEndpoint(p.tenant, p.options.ClusterDomain),
	}}
	p.edits.served = p.served()
	err := p.learnSettings(ctx)
	if err != nil {
		return err
	}
	p.learnRelease(ctx)
	return p.forgoHarmfulRevert(ctx)
}

// served returns the generation with which clients have last stored data. It is nil
// if that is none that the record names, and then the PVCs' memory stands.
func (p *pass) served() *protocol.Generation {
	rec, blank := p.publisher.Record, p.edits.judge.Memory.Blank()
	running := p.publisher.Running()
	switch {
	case rec.Committed == nil:
		return running
	case rec.HasFailed(rec.Proposed) && !rec.Proposed.Is(rec.Committed) && !blank:
		// The agents have gone back, but the failed generation may have served first.
		return nil
	case rec.Verified.Is(rec.Committed), running != nil && running.ID == rec.Committed.ID:
		return p.publisher.Generation(rec.Committed)
	case blank:
		return p.publisher.Generation(rec.Verified)
	}
	return nil
}

func (p *pass) learnSettings(ctx context.Context) error {
	served, judge := p.edits.served, &p.edits.judge
	if served == nil {
		return nil
	}
	settings := guard.SettingsOf(served.Content)
	// Only a first key is taken from a file on trust. A later one may be an edit that no server has read yet.
	if !judge.Remembers(guard.StaticKey) {
		var err error
		settings, err = p.settingsOf(ctx, served.Content)
		if err != nil {
			return err
		}
	}
	if !config.NeedsOwnKES(p.tenant, served.Content, p.options.ClusterDomain) {
		settings[guard.KeyStore] = nil
	}
	judge.Learn(settings)
	return nil
}

func (p *pass) learnRelease(ctx context.Context) {
	rec, judge := p.publisher.Record, &p.edits.judge
	if rec.Committed == nil {
		// A record that is lost may have committed what was proposed in it.
		if m := judge.Memory; m.ProposedIn != "" && m.ProposedIn != rec.UID && p.publisher.Running() == nil {
			judge.LearnRelease(m.Proposed)
		}
		return
	}
	// What a moved tag has brought to a pod does not run.
	pods := maps.Clone(p.pods)
	maps.DeleteFunc(pods, func(name string, _ *corev1.Pod) bool { return p.pods.Agent(name).LacksBinary })
	committed := guard.Server{Image: rec.Committed.Image}
	if releases := images.Releases(pods, committed.Image); len(releases) == 1 {
		committed.Release = releases[0]
	}
	judge.LearnRelease(committed)
	if judge.Memory.Ran[0].Release == "" {
		committed.Release = p.askRelease(ctx)
		judge.LearnRelease(committed)
	}
}

// askRelease is for servers whose agents report none. It returns "" without an answer.
func (p *pass) askRelease(ctx context.Context) (release string) {
	running := p.servers()
	if running == nil || len(running.Serving()) == 0 || p.began.Sub(p.memory.edits.askedRelease) < idlePoll {
		return ""
	}
	pod := running.Serving()[0]
	err := running.Call(ctx, pod, releaseTimeout, func(ctx context.Context, admin servers.Admin) error {
		instances, err := admin.Instances(ctx)
		for _, instance := range instances {
			if instance.Online {
				release = guard.ReleaseOf(instance.Version)
			}
		}
		return err
	})
	if err != nil || release == "" {
		p.memory.edits.askedRelease = p.began
	}
	return release
}

// forgoHarmfulRevert is for a generation with a new key that serves on some pods and is
// not verified on all. Going back would hide what those pods have encrypted.
func (p *pass) forgoHarmfulRevert(ctx context.Context) error {
	served, verified := p.edits.served, p.publisher.Generation(p.publisher.Record.Verified)
	if served == nil || verified == nil || served.ID == verified.ID || p.publisher.Record.Committed == nil {
		return nil
	}
	settings, err := p.settingsOf(ctx, verified.Content)
	if err != nil {
		return err
	}
	for _, loss := range p.edits.judge.Settings(settings) {
		if loss.Encrypted {
			return p.publisher.ForgoRevert(ctx)
		}
	}
	return nil
}

// storeData puts the memory on each PVC that lacks it.
func (p *pass) storeData(ctx context.Context) error {
	m := p.edits.judge.Memory
	if m.Encode() != p.edits.stored {
		m.Revision++
	}
	if m.Revision == 0 {
		return nil
	}
	text := m.Encode()
	patch := client.RawPatch(types.MergePatchType, annotations.Patch{Values: map[string]string{guard.Annotation: text}}.JSON())
	for _, claim := range p.ledger.Claims() {
		if claim.Annotations[guard.Annotation] == text {
			continue
		}
		target := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: claim.Name}}
		err := p.client.Patch(ctx, target, patch, client.FieldOwner(names.FieldManager))
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("annotate PVC %s: %w", claim.Name, err)
		}
	}
	return nil
}
