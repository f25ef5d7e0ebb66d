package heal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/catchup"
	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/safety"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	// margin allows for a server that was gone a moment before anybody could tell, and for clocks that differ.
	margin = time.Minute
	// A catch-up that left objects unhealed is repeated after this, or after ten times its own length.
	catchUpRest = 20 * time.Second
)

func awayRemark(listed protocol.Pool, p *pool) string {
	return fmt.Sprintf("pool %s catches up on recent writes once pod %s serves", listed.Name, status.List(p.Away))
}

// catchUp takes the catch-up of the pool at that place in the list a step further, and says what it waits for.
func (h *Healer) catchUp(ctx context.Context, index int) (safety.Answer, error) {
	listed := h.pools()[index]
	p := h.state.Pools[listed.Name]
	c := p.CatchUp
	if slices.Contains(strings.Fields(strings.ReplaceAll(h.Tenant.Annotations[v2.HealedAnnotation], ",", " ")), c.ID) {
		h.Report.Events.Warning("HealWaived", "pool "+listed.Name+" counts as healed, as the annotation "+v2.HealedAnnotation+" says")
		return h.finish(index, nil), nil
	}
	if len(p.Away) > 0 && !c.ForAudit {
		return safety.Unless(awayRemark(listed, p)), nil
	}
	wait := func(why string) safety.Answer {
		if c.Unhealed > 0 {
			return unhealed(listed, c)
		}
		return safety.Unless("pool " + listed.Name + " is catching up on recent writes: " + why)
	}
	survey := h.Survey(ctx)
	switch {
	case survey.LockedOut && len(c.Absent) == 0:
		// Its servers stopped and started together, and only root could look for more.
		return h.finish(index, nil), nil
	case survey.LockedOut:
		return refusal(c, fmt.Sprintf("what pod %s missed cannot be healed, because MinIO keeps the root user from its admin API; let root in, or run `mc admin heal -r`", status.List(c.Absent))), nil
	}
	if why := cmp.Or(survey.Silent, survey.Unseen(survey.Online())); why != "" {
		h.Report.RequeueWithin(poll)
		return wait(why), nil
	}

	walkers, enough := h.walkers(index)
	if !enough && c.AuditAfter.Before(c.Noticed) {
		c.AuditAfter = c.Noticed
	}
	if why, err := h.auditAll(ctx, index, c.AuditAfter); why != "" || err != nil {
		return wait(why), err
	}
	if c.Issued.IsZero() {
		c.Issued = h.Now
		// Stored first, so that no answer can be taken for that to another request.
		if err := h.save(ctx); err != nil {
			return safety.Answer{}, err
		}
	}
	if len(h.finishedAudits(index)) > 0 && h.Now.Sub(h.state.Audited) >= shelfLife/2 {
		// The audits that this completes must outlast it.
		h.state.Audited = h.Now
	}
	answers, why, err := h.askAgents(ctx, index, walkers)
	if why != "" || err != nil {
		h.Report.RequeueWithin(min(poll+h.Now.Sub(c.Issued)/10, shelfLife/4))
		return wait(why), err
	}
	return h.judge(index, answers), nil
}

func refusal(c *catchUp, why string) safety.Answer {
	return safety.Answer{Verdict: safety.Refused, Reason: status.HealStalled, Why: fmt.Sprintf("%s. To go on as things are, set the annotation %s to %q", why, v2.HealedAnnotation, c.ID)}
}

// walkers picks, for each agent that can, one whole drive in each erasure set. A
// write that was acknowledged is on most drives, so one of those has it. They are
// not enough if the agents of a set that could tell were all away themselves.
func (h *Healer) walkers(index int) (walks map[string][]catchup.Walk, enough bool) {
	list := h.pools()
	p := h.state.Pools[list[index].Name]
	walks, enough = map[string][]catchup.Walk{}, true
	for _, set := range minio.SetsOf(list, index) {
		var walk catchup.Walk
		drives, stayed := map[string]int{}, false
		for _, place := range minio.PlacesOf(list, index) {
			if place.Set != set || slices.Contains(p.Away, place.Pod) || !h.survey.Drives[place.Slot].Whole() {
				continue
			}
			walk.Whole = walk.Whole.With(place.Position)
			if _, capable := catchup.StatusOf(h.Servers.Pods[place.Pod].Annotations); capable {
				walk.Agents, drives[place.Pod] = walk.Agents.With(place.Position), place.Drive
				stayed = stayed || p.CatchUp == nil || !slices.Contains(p.CatchUp.Restarted, place.Pod)
			}
		}
		for pod, drive := range drives {
			walk.Drive = drive
			walks[pod] = append(walks[pod], walk)
		}
		enough = enough && (stayed || walk.Agents == walk.Whole)
	}
	return walks, enough
}

// askAgents returns every walker's answer, or else says whom it waits for.
func (h *Healer) askAgents(ctx context.Context, index int, walkers map[string][]catchup.Walk) (_ map[string]catchup.Status, why string, _ error) {
	c := h.state.Pools[h.pools()[index].Name].CatchUp
	id, answers := fmt.Sprint(c.ID, ".", c.Number), map[string]catchup.Status{}
	var busy []string
	checked, problem := int64(0), ""
	for _, name := range slices.Sorted(maps.Keys(walkers)) {
		pod := h.Servers.Pods[name]
		said, _ := catchup.StatusOf(pod.Annotations)
		request := catchup.Request{Version: catchup.Version, ID: id, Start: said.Start, Since: h.reach(index), Issued: c.Issued, Walks: walkers[name], ForAudit: c.ForAudit}
		if asked, _ := catchup.RequestOf(pod.Annotations); asked.ID != id || asked.Start != said.Start {
			if err := children.Annotate(ctx, h.Client, pod.DeepCopy(), catchup.RequestAnnotation, catchup.Encode(request)); client.IgnoreNotFound(err) != nil {
				return nil, "", err
			}
		}
		if said.ID != id {
			said = catchup.Status{}
		}
		answers[name], checked = said, checked+said.Checked
		if !said.Done {
			busy = append(busy, name)
		}
		if said.Problem != "" && problem == "" {
			problem = "; pod " + name + " says: " + status.Clip(said.Problem, 300)
		}
	}
	if busy == nil {
		return answers, "", nil
	}
	return nil, fmt.Sprintf("waiting for pod %s, with %d objects checked so far%s", status.List(busy), checked, problem), nil
}

// reach is how far back the pool's catch-up looks. It covers what was written while an audit ran, too.
func (h *Healer) reach(index int) time.Time {
	p := h.state.Pools[h.pools()[index].Name]
	since := p.Since
	if !p.Unchecked.IsZero() && h.hasAllAgents(index) {
		since = p.Unchecked
	}
	for _, a := range h.finishedAudits(index) {
		if a.Covers.Before(since) {
			since = a.Covers
		}
	}
	return since.Add(-margin)
}

// hasAllAgents reports whether each of the pool's pods that serve has an agent that can catch up.
func (h *Healer) hasAllAgents(index int) bool {
	listed := h.pools()[index]
	return !slices.ContainsFunc(listed.Members(), func(name string) bool {
		pod := h.Servers.Pods[name]
		if pod == nil || slices.Contains(h.state.Pools[listed.Name].Away, name) {
			return false
		}
		_, capable := catchup.StatusOf(pod.Annotations)
		return !capable
	})
}

// judge ends a catch-up that every agent has answered, unless one left objects unhealed.
func (h *Healer) judge(index int, answers map[string]catchup.Status) safety.Answer {
	listed := h.pools()[index]
	c := h.state.Pools[listed.Name].CatchUp
	var healed, failed int64
	for _, said := range answers {
		healed, failed = healed+said.Healed, max(failed, said.Failed)
	}
	// An audit's verdict counts those objects, and replacing a volume may be what heals them.
	if failed == 0 || c.ForAudit && len(c.Restarted) == 0 {
		if healed > 0 {
			h.Report.Events.Normal("CaughtUp", "the drives of pool "+listed.Name+" have the writes that they missed")
		}
		return h.finish(index, answers)
	}
	if c.Failed.IsZero() {
		c.Failed, c.Unhealed = h.Now, failed
	}
	if h.Now.Sub(c.Failed) >= max(catchUpRest, 10*c.Failed.Sub(c.Issued)) {
		c.attempt = attempt{Number: c.Number + 1, Unhealed: failed}
	}
	h.Report.RequeueWithin(catchUpRest)
	return unhealed(listed, c)
}

func unhealed(listed protocol.Pool, c *catchUp) safety.Answer {
	return refusal(c, fmt.Sprintf("%d recent objects of pool %s cannot be healed; `mc admin heal -r` lists those that are damaged", c.Unhealed, listed.Name))
}

// finish takes the agents' answers, which are nil if the catch-up is waived.
func (h *Healer) finish(index int, answers map[string]catchup.Status) safety.Answer {
	list := h.pools()
	p := h.state.Pools[list[index].Name]
	through := cmp.Or(p.CatchUp.Issued, h.Now)
	for _, a := range h.finishedAudits(index) {
		a.Covers, a.Covered, a.Expired, h.state.Audited = through, true, answers == nil, h.Now
		for _, place := range minio.PlacesOf(list, index) {
			if place.Set == a.Set {
				a.Found = a.Found.Plus(answers[place.Pod].Found[place.Drive])
			}
		}
	}
	if !h.hasAllAgents(index) {
		p.Unchecked = cmp.Or(p.Unchecked, p.Since)
	} else if p.whole() {
		p.Unchecked = time.Time{}
	}
	// A drive that is still out will need everything since it left.
	if p.whole() {
		p.Since = through
	}
	p.CatchUp = nil
	return safety.Passed
}
