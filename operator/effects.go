package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/images"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// forecast turns a rehearsed pass into a Prediction.
type forecast struct {
	*rehearsed
	Prediction
	// committed is nil for a tenant that has never run.
	committed *protocol.Generation
	// sets are the StatefulSets as they would be.
	sets []appsv1.StatefulSet
}

// predict reads the effects off r. before is the same pass without the edits.
func (r *rehearsed) predict(ctx context.Context, before *rehearsed) (Prediction, error) {
	f := forecast{rehearsed: r, Prediction: Prediction{Namespace: r.tenant.Namespace, Tenant: r.tenant.Name, Effects: []Effect{}}}
	if r.stopped {
		f.refusals(r.findings)
		return f.Prediction, nil
	}
	f.committed = r.publisher.Generation(r.publisher.Record.Committed)
	if err := f.applySets(); err != nil {
		return Prediction{}, err
	}
	store := volumes.Store{Reader: r.reader, Namespace: r.tenant.Namespace}
	disks, err := store.Observe(ctx, volumes.Cluster{
		Tenant: r.tenant, Record: r.publisher.Record, Pools: r.plan.Volumes(), Applied: r.applied, Sets: f.sets, Pods: r.pods, Now: r.began,
	})
	if err != nil {
		return Prediction{}, err
	}
	f.refusals(slices.Concat(r.plan.Findings, r.findings, disks.Findings, f.kesRefusals(ctx)))
	f.lossNotes()
	f.liveUpdates(ctx, before)
	f.add(GrowVolumes, "these volumes grow in place", claimsWhere(disks, func(v volumes.Volume) bool { return !v.GrowTo.IsZero() }))
	f.pause()
	f.poolChanges()
	f.roll()
	f.add(ReplaceVolumes, "these volumes are DELETED a server at a time, each once the rest can rebuild it, and healed on new ones",
		claimsWhere(disks, func(v volumes.Volume) bool { return v.Due }))
	if r.tenant.Paused() && slices.ContainsFunc(f.Effects, func(e Effect) bool {
		return slices.Contains([]EffectKind{Pause, AddPool, Drain, Roll, ReplaceVolumes}, e.Kind)
	}) {
		f.Notes = append(f.Notes, "the tenant is paused, so restarts, rolls and drains wait until it is resumed")
	}
	return f.Prediction, nil
}

// add leaves out an effect that concerns nothing.
func (f *forecast) add(kind EffectKind, message string, items []string) {
	if len(items) > 0 {
		f.Effects = append(f.Effects, Effect{Kind: kind, Message: message, Items: items})
	}
}

func (f *forecast) applySets() error {
	for _, name := range slices.Sorted(maps.Keys(f.pass.sets)) {
		set := f.pass.sets[name].DeepCopy()
		if text, found := f.writes.applied[objectName{"StatefulSet", name}]; found {
			var wanted appsv1.StatefulSet
			if err := json.Unmarshal(text, &wanted); err != nil {
				return err
			}
			if hash := wanted.Spec.Template.Annotations[v2.TemplateHashAnnotation]; hash != set.Spec.Template.Annotations[v2.TemplateHashAnnotation] {
				set.Spec.Template = wanted.Spec.Template
				set.Generation++
			}
		}
		f.sets = append(f.sets, *set)
	}
	return nil
}

func (f *forecast) refusals(findings []*status.Finding) {
	for _, finding := range findings {
		refusal := Effect{Kind: Refusal, Reason: finding.Reason, Message: finding.Message}
		if finding.Reason == status.PoolNotDrained {
			if !slices.ContainsFunc(f.plan.With(pools.Member), func(pool pools.Pool) bool { return pool.Spec == nil && f.drainOf(pool.Name) != v2.DrainComplete }) {
				continue
			}
			// What the operator says of an unreachable MinIO is about the rehearsal.
			refusal.Message = strings.Replace(refusal.Message, pools.Unreachable, "", 1)
		}
		if finding.Stalled && !slices.ContainsFunc(f.Effects, func(e Effect) bool { return e.Message == refusal.Message }) {
			f.Effects = append(f.Effects, refusal)
		}
	}
}

// kesRefusals are what the steps that are not rehearsed would say of the key server.
func (f *forecast) kesRefusals(ctx context.Context) []*status.Finding {
	if f.kes.Err == nil {
		return nil
	}
	return []*status.Finding{f.featureFinding(ctx, kesFeature, f.kes.Err)}
}

// refused reports whether the edit would lose data, so that the servers would not restart.
func (f *forecast) refused() bool { return f.edits.hold != nil && f.edits.hold.Stalled }

// lossNotes says what a prediction cannot know of a loss, and what is cut off although nothing stored is lost.
func (f *forecast) lossNotes() {
	if f.wanted == nil {
		return
	}
	if image := f.wanted.Image; len(f.edits.judge.Memory.Ran) > 0 && !f.runsImage(image) && len(images.Releases(f.pods, image)) == 0 {
		known := "the release of image " + image + " is not known until a pod has run it"
		if guess := f.edits.judge.Memory.Guess(image); guess != "" {
			known = "image " + image + " is taken for the release of " + guess + " until a pod has run it"
		}
		f.Notes = append(f.Notes, known+"; one that is too old for the stored data is refused then, before anything restarts")
	}
	if _, secret := f.publisher.Objects(); f.refused() && secret.UID == rehearsedUID {
		f.Notes = append(f.Notes, "the value of "+v2.AcceptLossAnnotation+" will differ; take it from the tenant's status")
	}
	if f.committed == nil || f.refused() {
		return
	}
	_, was := f.committed.RootCredentials()
	_, is := f.wanted.RootCredentials()
	if was != is {
		f.Notes = append(f.Notes, "a new root password ends every session of the console, workload identity, OpenID and LDAP; "+
			"clients that hold one fail until they ask for another, so restart them. Users and access keys stay")
	}
}

// drainOf is what the operator last heard from MinIO.
func (f *forecast) drainOf(pool string) v2.DrainState {
	for _, s := range f.tenant.Status.Pools {
		if s.Name == pool && s.Drain != nil {
			return s.Drain.State
		}
	}
	return ""
}

func (f *forecast) liveUpdates(ctx context.Context, before *rehearsed) {
	var changed []string
	for name, text := range f.writes.applied {
		// The agents' rights and the pools' StatefulSets follow from the other effects.
		if (name.kind != "StatefulSet" || name.name == f.tenant.KESName()) && !strings.HasPrefix(name.kind, "Role") && !bytes.Equal(text, before.writes.applied[name]) {
			changed = append(changed, name.String())
		}
	}
	was, is := before.tenant.Spec, f.tenant.Spec
	for field, same := range map[string]bool{
		"spec.users":              equality.Semantic.DeepEqual(was.Users, is.Users),
		"spec.buckets":            equality.Semantic.DeepEqual(was.Buckets, is.Buckets),
		"spec.disruptionBudget":   before.tenant.WantsDisruptionBudget() == f.tenant.WantsDisruptionBudget(),
		"spec.restart.policy":     before.tenant.ManualRestart() == f.tenant.ManualRestart(),
		v2.PausedAnnotation:       before.tenant.Paused() == f.tenant.Paused(),
		"spec.prometheusOperator": before.tenant.WantsPrometheusOperator() == f.tenant.WantsPrometheusOperator() && slices.Equal(was.PrometheusOperatorScrapeMetricsPaths, is.PrometheusOperatorScrapeMetricsPaths),
	} {
		if !same {
			changed = append(changed, field)
		}
	}
	for _, user := range is.Users {
		var old, edited corev1.Secret
		key := client.ObjectKey{Namespace: f.tenant.Namespace, Name: user.Name}
		// A Secret that is missing on one side counts as empty there.
		_, _ = before.writes.Get(ctx, key, &old), f.writes.Get(ctx, key, &edited)
		if !maps.EqualFunc(old.Data, edited.Data, bytes.Equal) {
			changed = append(changed, "the user in Secret "+user.Name)
		}
	}
	if f.wanted != nil && before.wanted != nil && f.wanted.Same(*before.wanted) && !reflect.DeepEqual(f.wanted.Leaves, before.wanted.Leaves) {
		changed = append(changed, "the certificates")
	}
	slices.Sort(changed)
	f.add(LiveUpdate, "these change while MinIO keeps serving", changed)
}

func (f *forecast) pause() {
	if f.wanted == nil || f.committed == nil || f.wanted.Same(f.committed.Content) {
		if rec := f.publisher.Record; f.wanted != nil && rec.HasFailed(rec.Committed) {
			f.failedBefore()
		}
		return
	}
	rec := f.publisher.Record
	if proposed := f.publisher.Generation(rec.Proposed); proposed != nil && rec.HasFailed(rec.Proposed) && f.wanted.Same(proposed.Content) {
		f.failedBefore()
		return
	}
	if f.refused() {
		return
	}
	f.add(Pause, "all servers restart together, once, for", differences(f.committed.Content, *f.wanted))
	if f.tenant.ManualRestart() {
		f.Notes = append(f.Notes, "restart.policy is Manual, so the pause waits for approval")
	}
	if slices.ContainsFunc(f.plan.Pools, func(pool pools.Pool) bool { return f.drainOf(pool.Name) == v2.DrainRunning }) {
		f.Notes = append(f.Notes, "a drain is running, so the pause waits for its end")
	}
}

func (f *forecast) failedBefore() {
	f.Effects = slices.Insert(f.Effects, 0, Effect{Kind: Refusal, Reason: status.GenerationFailed,
		Message: fmt.Sprintf("this is generation %d, with which MinIO kept exiting; it is not tried again", f.publisher.Record.Failed.Number)})
}

// differences names what sets two contents apart, and gives no value but the image.
func differences(was, is protocol.Content) []string {
	values := func(c protocol.Content) map[string]string {
		all := map[string]string{}
		for _, v := range c.Env {
			all[v.Name] = v.Value
		}
		return all
	}
	var found []string
	old, wanted := values(was), values(is)
	for name, value := range wanted {
		if had, set := old[name]; !set {
			found = append(found, name+" added")
		} else if had != value {
			found = append(found, name+" changed")
		}
		delete(old, name)
	}
	for name := range old {
		found = append(found, name+" removed")
	}
	for what, differs := range map[string]bool{
		"image " + is.Image:       was.Image != is.Image,
		"the server's flags":      !slices.Equal(was.Flags, is.Flags),
		"the pool list":           !slices.Equal(was.Pools, is.Pools),
		"TLS":                     was.TLS != is.TLS,
		v2.RestartAnnotation:      was.RestartToken != is.RestartToken,
		"the certificates or CAs": !(protocol.Content{CAs: was.CAs, Leaves: was.Leaves}).Same(protocol.Content{CAs: is.CAs, Leaves: is.Leaves}),
	} {
		if differs {
			found = append(found, what)
		}
	}
	slices.Sort(found)
	if found == nil {
		return []string{"a change that the servers must agree on"}
	}
	return found
}

func (f *forecast) poolChanges() {
	var joining, draining, drained, cancelled, withdrawn []string
	for _, pool := range f.layout.Joining {
		joining = append(joining, pool.Name)
	}
	stays := slices.ContainsFunc(f.plan.With(pools.Member, pools.Joining), func(pool pools.Pool) bool { return pool.Spec == nil || !pool.Spec.Decommission })
	for _, pool := range f.plan.With(pools.Member) {
		switch state := f.drainOf(pool.Name); {
		case state == v2.DrainComplete && (pool.Spec == nil || pool.Spec.Decommission):
			drained = append(drained, pool.Name)
		case pool.Spec == nil:
		case pool.Spec.Decommission && stays:
			draining = append(draining, pool.Name)
		case !pool.Spec.Decommission && f.plan.DrainBegun(pool.Name):
			cancelled = append(cancelled, pool.Name)
		}
	}
	for _, set := range f.sets {
		if name := set.Labels[v2.PoolLabel]; !slices.ContainsFunc(f.plan.Pools, func(pool pools.Pool) bool { return pool.Name == name }) {
			withdrawn = append(withdrawn, name)
		}
	}
	f.add(LiveUpdate, "these pools never held data, and their pods go", withdrawn)
	f.add(LiveUpdate, "the drain of these pools is cancelled", cancelled)
	if f.committed == nil {
		f.add(AddPool, "the tenant starts with these pools", joining)
	} else {
		f.add(AddPool, "these pools get their pods, and then join in one pause", joining)
	}
	f.add(Drain, "every bucket is checked first, and the drain is refused if this release of MinIO would lose something; "+
		"then MinIO moves every object out of these pools, if the rest have room, and each leaves in one pause", draining)
	f.add(Drain, "the pods of these pools confirm that their drives are empty, and each pool then leaves in one pause", drained)
	stalled := meta.FindStatusCondition(f.tenant.Status.Conditions, v2.ConditionStalled)
	if len(draining) > 0 && stalled != nil && stalled.Reason == status.DrainUnsafe {
		f.Notes = append(f.Notes, "before this edit, the operator has refused the drain: "+stalled.Message)
	}
}

func (f *forecast) roll() {
	// The templates take a new image once its generation is committed.
	newImage := f.wanted != nil && f.committed != nil && f.wanted.Image != f.committed.Image && !f.refused()
	var outdated []string
	for _, pod := range rollout.ObservePods(f.publisher.Record, f.sets, f.pods, f.began) {
		if pod.UID != "" && (pod.Outdated || newImage) {
			outdated = append(outdated, pod.Name)
		}
	}
	f.add(Roll, fmt.Sprintf("%d of %d pods are replaced, one at a time", len(outdated), len(f.pods)), outdated)
	if f.committed != nil && slices.ContainsFunc(outdated, func(pod string) bool { return !f.committed.Pools.KeepWriteQuorum([]string{pod}) }) {
		f.Notes = append(f.Notes, "the tenant has no write quorum without one of these pods, so the roll interrupts it")
	}
}

func claimsWhere(disks volumes.State, matches func(volumes.Volume) bool) []string {
	var claims []string
	for _, v := range disks.Where(matches) {
		claims = append(claims, v.Name)
	}
	return claims
}
