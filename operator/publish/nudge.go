package publish

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/protocol"
)

// NudgeAnnotation is on a pod. A new value makes kubelet refresh the pod's
// Secret volume now, instead of within 90 s.
const NudgeAnnotation = "lockstep/nudge"

const (
	firstNudgeGap  = 500 * time.Millisecond
	longestGap     = time.Minute
	parallelNudges = 16
	// No agent reports a renewed certificate, so all are nudged for this long.
	renewalNudges = 5 * time.Second
)

type nudge struct {
	pod        types.UID
	generation protocol.ID
	renewed    time.Time
	gap        time.Duration
	due        time.Time
}

// Nudge touches each member that lacks the generation that it should have, or
// may lack a renewed certificate. A nudge can overtake kubelet's cache, so it is
// repeated, ever more slowly. It returns the time until the next, or zero.
func (p *Publisher) Nudge(ctx context.Context) (time.Duration, error) {
	wanted := p.Generation(cmp.Or(p.Record.Pending(), p.Record.Committed))
	earlier := p.Memory.nudges
	p.Memory.nudges = map[string]nudge{}
	if wanted == nil {
		return 0, nil
	}
	renewed := p.Memory.renewed
	renewing := p.Now.Before(renewed.Add(renewalNudges))
	var next time.Duration
	var patches errgroup.Group
	patches.SetLimit(parallelNudges)
	for _, name := range p.Record.Members() {
		if p.Pods.Down(name) != "" || (p.Pods.Applied(name) == wanted.Number && !renewing) {
			continue
		}
		pod, n := p.Pods[name], earlier[name]
		if n.pod != pod.UID || n.generation != wanted.ID || !n.renewed.Equal(renewed) {
			n = nudge{pod: pod.UID, generation: wanted.ID, renewed: renewed}
		}
		if !p.Now.Before(n.due) {
			n.gap = min(max(n.gap*3/2, firstNudgeGap), longestGap)
			n.due = p.Now.Add(n.gap)
			patches.Go(func() error {
				return client.IgnoreNotFound(children.Annotate(ctx, p.Client, pod.DeepCopy(), NudgeAnnotation, p.Now.UTC().Format(time.RFC3339Nano)))
			})
		}
		p.Memory.nudges[name] = n
		if wait := n.due.Sub(p.Now); next == 0 || wait < next {
			next = wait
		}
	}
	return next, patches.Wait()
}
