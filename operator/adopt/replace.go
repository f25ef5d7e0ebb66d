package adopt

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/heal"
	"lockstep.local/lockstep/operator/rollout"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// gossipPatience is how long new pods get for their first round, while nothing serves.
const gossipPatience = 20 * time.Second

// replacePods returns nil once no old pod is left and the generation is committed.
// New pods start with gen, and ran is what the old ones run.
func (a *Adopter) replacePods(ctx context.Context, gen, ran *protocol.Generation) error {
	members := gen.Pools.Members()
	slices.Reverse(members) // as StatefulSets roll
	old := slices.DeleteFunc(slices.Clone(members), func(name string) bool { return !a.isOld(name) })
	if err := a.unlock(ctx); err != nil {
		return err
	}
	for _, pool := range gen.Pools {
		// This pass may have changed the template.
		set := a.sets[pool.StatefulSet]
		if err := a.Reader.Get(ctx, client.ObjectKeyFromObject(set), set); err != nil {
			return fmt.Errorf("read StatefulSet %s: %w", pool.StatefulSet, err)
		}
		if set.Status.ObservedGeneration != set.Generation {
			return wait("the StatefulSet controller has not seen the new template of %s", set.Name)
		}
		if err := a.repair(ctx, pool, set); err != nil {
			return err
		}
	}
	if a.State.AtOnce {
		return a.replaceAtOnce(ctx, gen, ran, members, old)
	}
	if err := a.narrowService(ctx, true); err != nil {
		return err
	}
	a.takeDrivesOffline(ctx, gen, old)
	healer, err := a.heal(ctx, gen)
	if err != nil {
		return err
	}
	next, why, err := a.nextPod(ctx, healer, gen, members, old)
	if err != nil {
		return err
	}
	if err := a.recall(ctx, next); err != nil {
		return err
	}
	progress := fmt.Sprintf("%d of %d pods are still minio/operator's", len(old), len(members))
	if why != "" {
		return wait("%s; %s", progress, why)
	}
	if next == "" {
		return nil
	}
	if left, err := a.leave(ctx, a.pods[next]); err != nil {
		return err
	} else if left {
		if err := healer.Checkpoint(ctx); err != nil {
			return err
		}
		if err := a.deletePod(ctx, next); err != nil {
			return err
		}
	}
	return wait("%s; replacing pod %s", progress, next)
}

// repair replaces a new pod that cannot start, once the spec gives it another template.
func (a *Adopter) repair(ctx context.Context, pool protocol.Pool, set *appsv1.StatefulSet) error {
	for _, name := range pool.Members() {
		pod := a.pods[name]
		outdated := pod != nil && !a.isOld(name) && pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
		if outdated && !a.pods.Ready(name) && pod.DeletionTimestamp == nil {
			if objection := safety.Repair.Objection(a.facts()); objection != nil {
				return wait("%s", objection.About("pod "+name))
			}
			if err := a.deletePod(ctx, name); err != nil {
				return err
			}
			return wait("replacing pod %s, which is not ready and whose template has changed", name)
		}
	}
	return nil
}

// unlock gives back the lock of a repair, once its pod has gone.
func (a *Adopter) unlock(ctx context.Context) error {
	lock := a.Publisher.Record.Replacing
	if lock == nil {
		return nil
	}
	if pod := a.pods[lock.Pod]; pod != nil && string(pod.UID) == lock.UID && pod.DeletionTimestamp != nil {
		return wait("waiting for pod %s to stop", lock.Pod)
	}
	return a.Publisher.Unlock(ctx)
}

// nextPod names the old pod that may go now, or says why none may. Both are "" at the end.
func (a *Adopter) nextPod(ctx context.Context, healer *heal.Healer, gen *protocol.Generation, members, old []string) (next, why string, err error) {
	for _, name := range members {
		switch down := a.pods.Down(name); {
		case a.isOld(name) && a.pods[name].DeletionTimestamp == nil:
		case down != "":
			return "", "pod " + name + " " + down, nil
		case !a.pods.Ready(name) || a.pods.Running(name) != gen.Number:
			return "", "pod " + name + " does not take writes yet" + a.hint(name), nil
		}
	}
	if len(old) == 0 {
		return "", "", nil
	}
	// One that runs no server goes first: that costs nothing, and the rest would wait for it.
	// It may have restarted, and read a config.env that its peers do not run.
	if i := slices.IndexFunc(old, func(name string) bool { return a.pods.Down(name) != "" }); i >= 0 {
		next = old[i]
	} else if stuck := stuckAlone(gen.Pools, healer.Survey(ctx).Views); a.isOld(stuck) {
		next = stuck
	}
	facts, err := a.factsWithKES(ctx)
	if err != nil {
		return "", "", err
	}
	disruption := safety.Repair
	if next == "" {
		next, disruption = old[0], safety.Adoption
	}
	objection, err := healer.Objection(ctx, disruption, facts)
	if objection != nil {
		return "", objection.About("pod " + next), err
	}
	return next, "", err
}

func (a *Adopter) hint(pod string) string {
	problem := a.pods.Agent(pod).Problem
	if problem == "" {
		return ""
	}
	hint := ": " + status.Clip(problem, 400)
	if len(a.State.Hidden) > 0 {
		hint += ". If " + status.List(a.State.Hidden) + " has changed since the old servers started, put the former value back"
	}
	return hint
}

// replaceAtOnce commits nothing, so new pods run no MinIO until the last old one
// is gone, and then start together by an ordinary first round. One pod goes
// ahead: if a new pod cannot be made, the rest still serve reads.
func (a *Adopter) replaceAtOnce(ctx context.Context, gen, ran *protocol.Generation, members, old []string) error {
	rec := a.Publisher.Record
	if len(old) == 0 {
		if rec.Committed != nil {
			return nil
		}
		findings := status.Barrier(rec, a.pods)
		// A NetworkPolicy from before adoption must not keep the tenant down. Nothing runs, so nothing needs a vote.
		if slices.ContainsFunc(findings, func(f *status.Finding) bool { return f.Reason == status.GossipBlocked }) && rec.Round == nil && a.allWaited(members, gen.Number) {
			return a.Publisher.Install(ctx, *ran)
		}
		return wait("every old pod is gone; %s", findings[0].Message)
	}
	going, scout := old[:1], slices.IndexFunc(members, func(name string) bool { return !a.isOld(name) || a.pods[name].DeletionTimestamp != nil })
	switch {
	case slices.ContainsFunc(members, func(name string) bool { return a.pods.Applied(name) == gen.Number && !a.isOld(name) }):
		going = old
	case scout >= 0:
		return wait("pod %s goes ahead, and the rest follow once its successor runs%s", members[scout], a.trouble(members[scout]))
	}
	// Once one pod has gone the tenant takes no writes, so nothing holds the rest back.
	if scout < 0 {
		facts, err := a.factsWithKES(ctx)
		if err != nil {
			return err
		}
		if objection := safety.AdoptionAtOnce.Objection(facts); objection != nil {
			return wait("%s", objection.About("pod "+going[0]))
		}
	}
	for _, name := range going {
		if err := a.deletePod(ctx, name); err != nil {
			return err
		}
	}
	return wait("replacing pod %s", status.List(going))
}

func (a *Adopter) trouble(pod string) string {
	if down := a.pods.Down(pod); down != "" {
		return ": it " + down
	}
	return a.hint(pod)
}

func (a *Adopter) allWaited(members []string, number uint64) bool {
	waited := func(c corev1.ContainerStatus) bool {
		return c.Name == names.MinIOContainer && c.State.Running != nil && a.Now().Sub(c.State.Running.StartedAt.Time) >= gossipPatience
	}
	return !slices.ContainsFunc(members, func(name string) bool {
		return a.pods.Applied(name) != number || !slices.ContainsFunc(a.pods[name].Status.ContainerStatuses, waited)
	})
}

func (a *Adopter) deletePod(ctx context.Context, name string) error {
	pod := a.pods[name]
	if pod.DeletionTimestamp != nil {
		return nil
	}
	target := protocol.Replacement{Pod: name, UID: string(pod.UID)}
	var err error
	if a.isOld(name) {
		err = rollout.DeleteAgentless(ctx, a.Publisher, target)
	} else {
		err = rollout.DeletePod(ctx, a.Publisher, target, nil)
	}
	if err != nil {
		return err
	}
	a.Report.Events.Normal("PodReplaced", "deleted pod "+name+", to adopt it")
	return nil
}
