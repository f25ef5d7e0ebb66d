package preview

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/changes"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// forecast turns a decision into a Prediction.
type forecast struct {
	*decision
	Effects  []Effect
	Notes    []string
	Warnings []string
	// committed is nil for a tenant that has never run.
	committed *protocol.Generation
	// sets are the StatefulSets as they would be.
	sets map[string]*appsv1.StatefulSet
}

// predict reads the effects off r. before is the same decision without the edits.
func (r *decision) predict(ctx context.Context, before *decision) (Prediction, error) {
	f := forecast{decision: r, Effects: []Effect{}}
	if r.want.Plan == nil {
		f.refusals(r.findings)
		return f.prediction(), nil
	}
	f.committed = r.Generation(r.Record.Committed)
	f.applySets()
	store := volumes.Store{Reader: r.reader, Namespace: r.Tenant.Namespace}
	disks, err := store.Observe(ctx, volumes.Cluster{
		Tenant: r.Tenant, Record: r.Record, Pools: r.want.Plan.Volumes(), Applied: r.pools, Sets: f.sets, Pods: r.Pods, Now: r.Now,
	})
	if err != nil {
		return Prediction{}, err
	}
	f.refusals(slices.Concat(r.want.Plan.Findings, r.findings, disks.Findings, []*status.Finding{status.FindingOf(r.in.KES.Err)}))
	f.lossNotes()
	f.liveUpdates(ctx, before)
	f.grants(ctx, before)
	f.disabled(ctx, before)
	f.policies(ctx, before)
	f.buckets(before)
	f.add(GrowVolumes, "these volumes grow in place", claimsWhere(disks, func(v volumes.Volume) bool { return !v.GrowTo.IsZero() }))
	f.pause()
	f.poolChanges()
	f.roll()
	f.add(ReplaceVolumes, "these volumes are DELETED a server at a time, each once the rest can rebuild it, and healed on new ones",
		claimsWhere(disks, func(v volumes.Volume) bool { return v.Due }))
	f.stopOrStart(before)
	f.holds()
	err = f.placement(ctx)
	return f.prediction(), err
}

func (f *forecast) prediction() Prediction {
	return Prediction{Namespace: f.Tenant.Namespace, Tenant: f.Tenant.Name, Effects: f.Effects, Notes: f.Notes, Warnings: f.Warnings}
}

// add leaves out an effect that concerns nothing.
func (f *forecast) add(kind EffectKind, message string, items []string) {
	if len(items) > 0 {
		f.Effects = append(f.Effects, Effect{Kind: kind, Message: message, Items: items})
	}
}

func (f *forecast) applySets() {
	f.sets = maps.Clone(f.Sets)
	for _, wanted := range ptr.Deref(f.want.Objects, render.Objects{}).Sets {
		if set := f.Sets[wanted.Name].DeepCopy(); set != nil && wanted.Spec.Template.Annotations[v2.TemplateHashAnnotation] != set.Spec.Template.Annotations[v2.TemplateHashAnnotation] {
			set.Spec.Template, set.Generation = wanted.Spec.Template, set.Generation+1
			f.sets[set.Name] = set
		}
	}
}

func (d *decision) liveObjects() []client.Object { return slices.Concat(d.live, d.in.KES.Objects) }

// renews reports whether the automatic certificate is due, as it is when it lacks a name.
func (d *decision) renews() bool {
	return d.in.Bundle.RenewAt.Before(d.Now) && !d.in.Bundle.RenewAt.IsZero()
}

func (f *forecast) refusals(findings []*status.Finding) {
	for _, finding := range findings {
		if finding == nil || finding.Reason == status.PoolNotDrained &&
			!slices.ContainsFunc(f.want.Plan.With(pools.Member), func(pool pools.Pool) bool { return pool.Spec == nil && f.drainOf(pool.Name) != v2.DrainComplete }) {
			continue
		}
		refusal := Effect{Kind: Refusal, Reason: finding.Reason, Message: finding.Message}
		if finding.Stalled && !slices.ContainsFunc(f.Effects, func(e Effect) bool { return e.Message == refusal.Message }) {
			f.Effects = append(f.Effects, refusal)
		}
	}
}

// refused reports whether the edit would lose data, so that the servers would not restart.
func (f *forecast) refused() bool { return f.want.Objection != nil && f.want.Objection.Stalled }

// lossNotes says what a prediction cannot know of a loss, and what is cut off although nothing stored is lost.
func (f *forecast) lossNotes() {
	if f.want.Content == nil {
		return
	}
	if caveat := f.reviewer.Caveat(f.want.Content.Image); caveat != "" {
		f.Notes = append(f.Notes, caveat)
	}
	if f.refused() && f.Key == nil {
		f.Notes = append(f.Notes, "the value of "+v2.AcceptLossAnnotation+" may differ; take it from the tenant's status")
	}
	if f.committed == nil || f.refused() {
		return
	}
	_, was := f.committed.RootCredentials()
	_, is := f.want.Content.RootCredentials()
	if was != is {
		f.Notes = append(f.Notes, "a new root password ends every session of the console, workload identity, OpenID and LDAP; "+
			"clients that hold one fail until they ask for another, so restart them. Users and access keys stay")
	}
}

// drainOf is what the operator last heard from MinIO.
func (f *forecast) drainOf(pool string) v2.DrainState {
	for _, s := range f.Tenant.Status.Pools {
		if s.Name == pool && s.Drain != nil {
			return s.Drain.State
		}
	}
	return ""
}

func (f *forecast) liveUpdates(ctx context.Context, before *decision) {
	var changed []string
	// The agents' rights and the pools' StatefulSets follow from the other effects.
	for _, object := range f.liveObjects() {
		if !slices.ContainsFunc(before.liveObjects(), func(was client.Object) bool { return equality.Semantic.DeepEqual(was, object) }) {
			changed = append(changed, reflect.TypeOf(object).Elem().Name()+" "+object.GetName())
		}
	}
	was, is := before.Tenant.Spec, f.Tenant.Spec
	for field, same := range map[string]bool{
		"spec.users":              equality.Semantic.DeepEqual(was.Users, is.Users),
		"spec.buckets":            equality.Semantic.DeepEqual(was.Buckets, is.Buckets),
		"spec.policies":           equality.Semantic.DeepEqual(was.Policies, is.Policies),
		"spec.restart.windows":    slices.Equal(before.Tenant.Windows(), f.Tenant.Windows()),
		"spec.disruptionBudget":   before.Tenant.WantsDisruptionBudget() == f.Tenant.WantsDisruptionBudget(),
		"spec.restart.policy":     before.Tenant.ManualRestart() == f.Tenant.ManualRestart(),
		v2.PausedAnnotation:       before.Tenant.Paused() == f.Tenant.Paused(),
		"spec.prometheusOperator": before.Tenant.WantsPrometheusOperator() == f.Tenant.WantsPrometheusOperator() && slices.Equal(was.PrometheusOperatorScrapeMetricsPaths, is.PrometheusOperatorScrapeMetricsPaths),
	} {
		if !same {
			changed = append(changed, field)
		}
	}
	for _, user := range is.Users {
		if !maps.EqualFunc(before.secretData(ctx, user.Name), f.secretData(ctx, user.Name), bytes.Equal) {
			changed = append(changed, "the user in Secret "+user.Name)
		}
	}
	if f.want.Content != nil && before.want.Content != nil && f.want.Content.Same(*before.want.Content) && (f.renews() != before.renews() || !reflect.DeepEqual(f.want.Content.Leaves, before.want.Content.Leaves)) {
		changed = append(changed, "the certificates")
	}
	slices.Sort(changed)
	f.add(LiveUpdate, "these change while MinIO keeps serving", changed)
}

func (f *forecast) pause() {
	if f.want.Content == nil || f.committed == nil || f.want.Content.Same(f.committed.Content) {
		if rec := f.Record; f.want.Content != nil && rec.HasFailed(rec.Committed) {
			f.failedBefore()
		}
		return
	}
	rec := f.Record
	if proposed := f.Generation(rec.Proposed); proposed != nil && rec.HasFailed(rec.Proposed) && f.want.Content.Same(proposed.Content) {
		f.failedBefore()
		return
	}
	if f.refused() {
		return
	}
	f.add(Pause, "all servers restart together, once, for", changes.Differences(f.committed.Content, *f.want.Content))
	if slices.ContainsFunc(f.want.Plan.Pools, func(pool pools.Pool) bool { return f.drainOf(pool.Name) == v2.DrainRunning }) {
		f.Notes = append(f.Notes, "a drain is running, so the pause waits for its end")
	}
}

func (f *forecast) failedBefore() {
	f.Effects = slices.Insert(f.Effects, 0, Effect{Kind: Refusal, Reason: status.GenerationFailed,
		Message: fmt.Sprintf("this is generation %d, with which MinIO did not serve; it is not tried again", f.Record.Failed.Number)})
}

func (f *forecast) poolChanges() {
	var joining, draining, drained, cancelled, withdrawn []string
	for _, pool := range f.want.Layout.Joining {
		joining = append(joining, pool.Name)
	}
	stays := slices.ContainsFunc(f.want.Plan.With(pools.Member, pools.Joining), func(pool pools.Pool) bool { return pool.Spec == nil || !pool.Spec.Decommission })
	for _, pool := range f.want.Plan.With(pools.Member) {
		switch state := f.drainOf(pool.Name); {
		case state == v2.DrainComplete && (pool.Spec == nil || pool.Spec.Decommission):
			drained = append(drained, pool.Name)
		case pool.Spec == nil:
		case pool.Spec.Decommission && stays:
			draining = append(draining, pool.Name)
		case !pool.Spec.Decommission && f.want.Plan.DrainBegun(pool.Name):
			cancelled = append(cancelled, pool.Name)
		}
	}
	for _, set := range slices.Sorted(maps.Keys(f.sets)) {
		if name := f.sets[set].Labels[v2.PoolLabel]; !slices.ContainsFunc(f.want.Plan.Pools, func(pool pools.Pool) bool { return pool.Name == name }) {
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
	stalled := meta.FindStatusCondition(f.Tenant.Status.Conditions, v2.ConditionStalled)
	if len(draining) > 0 && stalled != nil && stalled.Reason == status.DrainUnsafe {
		f.Notes = append(f.Notes, "before this edit, the operator has refused the drain: "+stalled.Message)
	}
}

func (f *forecast) roll() {
	// The templates take a new image once its generation is committed.
	newImage := f.want.Content != nil && f.committed != nil && f.want.Content.Image != f.committed.Image && !f.refused()
	var outdated []string
	for _, pod := range rollout.ObservePods(f.Record, f.sets, f.Pods, f.Now) {
		if pod.UID != "" && (pod.Outdated || newImage) {
			outdated = append(outdated, pod.Name)
		}
	}
	f.add(Roll, fmt.Sprintf("%d of %d pods are replaced, one at a time", len(outdated), len(f.Pods)), outdated)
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
