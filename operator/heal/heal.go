// Package heal sees to it that every drive gets the writes that it missed.
//
// MinIO takes writes without a server that is away, and afterwards leaves them to
// its scanner. So each start of a server makes a catch-up due, in which the agents
// heal what was written since the pool was last seen whole. An audit heals and
// counts every object of an erasure set, for the steps that need more proof.
package heal

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

// No watch tells when a server has found a drive, or MinIO has healed more objects.
const poll = time.Second

// Memory outlives a pass. Losing it makes the next catch-up reach further back.
type Memory struct {
	// whole is, by pool, when MinIO last showed all its drives with no catch-up due.
	whole map[string]time.Time
}

// Healer serves one pass over one tenant. Call Step first.
type Healer struct {
	Client client.Client
	// Reader is uncached.
	Reader  client.Reader
	Report  *status.Report
	Tenant  *v2.Tenant
	Record  protocol.Record
	Servers *servers.Servers
	// Unaudited spares a pool of which nothing is known its audit.
	Unaudited bool
	Memory    *Memory
	Now       time.Time

	state  state
	stored *corev1.ConfigMap
	saved  []byte
	survey *servers.Survey
	// claims is nil until an audit needs it.
	claims snapshot.Claims
	// waits says, by pool, what its catch-up waits for.
	waits map[string]safety.Answer
}

func (h *Healer) pools() protocol.Pools { return h.Servers.Generation.Pools }

// serves takes a pod of minio/operator, which has no agent to tell, for serving while its container runs.
func (h *Healer) serves(pods snapshot.Pods, name string) bool {
	return pods.Serves(name, h.Servers.Generation.Number) || (pods.Down(name) == "" && snapshot.Agentless(pods[name].Spec))
}

func (h *Healer) serving() []string {
	return slices.DeleteFunc(h.pools().Members(), func(pod string) bool { return !h.serves(h.Servers.Pods, pod) })
}

// Step notices the servers that have left or started, and takes each catch-up that is due a step further.
func (h *Healer) Step(ctx context.Context) error {
	if err := h.load(ctx); err != nil {
		return err
	}
	h.noticePods()
	h.waits = map[string]safety.Answer{}
	for i, listed := range h.pools() {
		if h.state.Pools[listed.Name].CatchUp == nil {
			continue
		}
		answer, err := h.catchUp(ctx, i)
		if err != nil {
			return err
		}
		h.waits[listed.Name] = answer
	}
	return h.save(ctx)
}

// Survey asks the servers about the drives, at most once in a pass.
func (h *Healer) Survey(ctx context.Context) *servers.Survey {
	if h.survey == nil {
		h.survey = h.Servers.Survey(ctx, h.serving())
		if h.survey.Silent == "" {
			h.noticeDrives(h.survey.Drives)
		}
	}
	return h.survey
}

// Healed says of each pool whether its drives have every write. The pods may be newer than those that Step saw.
func (h *Healer) Healed(pods snapshot.Pods) map[string]safety.Answer {
	started := slices.ContainsFunc(h.pools().Members(), func(pod string) bool {
		now, serves := h.startOf(pods, pod)
		return serves && now != h.state.Starts[pod]
	})
	answers := map[string]safety.Answer{}
	for _, listed := range h.pools() {
		p := h.state.Pools[listed.Name]
		switch wait, waits := h.waits[listed.Name]; {
		case p.CatchUp != nil && waits:
			answers[listed.Name] = wait
		case p.CatchUp != nil || (started && listed.Servers > 1):
			answers[listed.Name] = safety.Unless("pool " + listed.Name + " has yet to catch up on recent writes")
		case len(p.Away) > 0:
			answers[listed.Name] = safety.Unless(awayRemark(listed, p))
		default:
			answers[listed.Name] = safety.Passed
		}
	}
	return answers
}

// Describe keeps the tenant from being ready while a drive lacks writes. It leaves out a wait
// while the tenant has another, which is mostly its cause or its consequence. h may be nil.
func (h *Healer) Describe() {
	if h == nil {
		return
	}
	others, answers := len(h.Report.Findings) > 0 && status.OnlyHeld(h.Report.Findings) == nil, h.Healed(h.Servers.Pods)
	for _, listed := range h.pools() {
		if answer := answers[listed.Name]; answer.Verdict == safety.Refused || !others {
			h.Report.Add(answer.Finding(status.Healing))
		}
	}
}

// Inform adds to the facts what only MinIO can tell.
func (h *Healer) Inform(ctx context.Context, f *safety.Facts, pods snapshot.Pods) (err error) {
	f.Survey = h.Survey(ctx)
	f.Audits, err = h.audits(ctx)
	f.Healed = h.Healed(pods)
	if err != nil {
		return err
	}
	return h.save(ctx)
}

// Objection asks a disruption's checks. It takes the survey if one of them needs
// it, and takes the audit that one of them waits for a step further.
func (h *Healer) Objection(ctx context.Context, d safety.Disruption, f safety.Facts) (*safety.Objection, error) {
	f.Healed = h.Healed(h.Servers.Pods)
	objection := d.Objection(f)
	if objection != nil && objection.Verdict == safety.Unsurveyed {
		if err := h.Inform(ctx, &f, h.Servers.Pods); err != nil {
			return nil, err
		}
		objection = d.Objection(f)
	}
	if objection != nil && objection.Audit != nil {
		return objection, h.Audit(ctx, *objection.Audit)
	}
	return objection, nil
}
