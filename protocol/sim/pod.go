package sim

import (
	"slices"
	"time"

	"lockstep.local/lockstep/protocol"
)

type podPhase int

const (
	gone podPhase = iota
	unscheduled
	// starting pods have a node but no containers yet.
	starting
	running
	terminating
)

// pod is one name of a StatefulSet, through all its incarnations.
type pod struct {
	w    *world
	name string
	pool string
	// wanted says that its StatefulSet exists.
	wanted bool
	phase  podPhase
	uid    int
	// outdated asks the operator to replace this incarnation.
	outdated bool

	// The emptyDir and the Secret volume.
	saved   *protocol.Record
	staged  []protocol.ID
	mounted []protocol.ID

	// image is the pod's own. exports lists the others that it was asked to
	// copy a binary from, and binaries what has arrived.
	image    string
	exports  []string
	binaries protocol.Binaries

	// formatted says that MinIO has used the drives, and deployment whose they are.
	formatted  bool
	deployment string
	// holdsObject says that an upload has landed on the drives since their pool was drained.
	holdsObject bool

	agent    *agent
	launcher *launcher

	// away keeps the next incarnation from being scheduled.
	away window
	// lateSecret delays kubelet, cannotApply fails the agent's checks, and
	// slowLauncher makes commands land late.
	lateSecret, cannotApply, slowLauncher window
	slowPull                              window
	// noAPI fails every call, and noWatch drops only the watch's events.
	noAPI, noWatch window
	// staleWatch shows a starting agent an old record before anything else.
	staleWatch window
	// farSide is the pod's side of a partition.
	farSide bool

	history history
}

func (p *pod) scheduled() bool { return p.phase >= starting }

// later runs do unless the pod has been deleted meanwhile.
func (p *pod) later(d time.Duration, do func()) {
	uid := p.uid
	p.w.after(d, func() {
		if p.uid == uid {
			do()
		}
	})
}

func (w *world) createStatefulSet(pool protocol.Pool) {
	for i := range pool.Servers {
		p := &pod{w: w, name: pool.Pod(i), pool: pool.Name, wanted: true}
		w.pods, w.byName[p.name] = append(w.pods, p), p
		p.create()
	}
}

func (w *world) deleteStatefulSet(pool protocol.Pool) {
	for _, p := range w.pods {
		if p.pool == pool.Name {
			p.wanted = false
			p.evict()
		}
	}
}

func (p *pod) create() {
	p.phase, p.uid, p.outdated, p.image = unscheduled, p.w.serial(), false, p.w.operator.template
	p.later(p.w.between(10*ms, 100*ms), p.schedule)
}

func (p *pod) schedule() {
	if p.w.during(p.away) {
		p.later(p.w.rest(p.away), p.schedule)
		return
	}
	p.phase = starting
	p.later(p.w.between(490*ms, 1500*ms), func() {
		p.w.log(p.name, "pod runs")
		p.phase, p.mounted = running, p.w.secret.ids
		p.binaries, p.exports = protocol.Binaries{p.w.pull(p.image)}, nil
		p.startLauncher()
		p.startAgent()
		p.w.operator.poke()
	})
}

// evict ends the containers in kubelet's order: MinIO's, then the sidecar.
func (p *pod) evict() {
	if p.phase != running {
		p.destroy()
		return
	}
	p.phase = terminating
	p.killLauncher()
	p.later(p.w.between(500*ms, 3*sec), p.destroy)
}

// destroy is a forced deletion. As the design assumes, the pod is really dead.
func (p *pod) destroy() {
	if p.phase == gone {
		return
	}
	p.w.log(p.name, "pod is gone")
	p.killAgent()
	p.killLauncher()
	p.history.onGone(p.w.now)
	p.phase, p.uid, p.saved, p.staged, p.mounted = gone, p.w.serial(), nil, nil, nil
	p.w.operator.poke()
	p.later(p.w.between(100*ms, 2*sec), func() {
		if p.wanted {
			p.create()
		}
	})
}

// mount is kubelet's delivery of the Secret as it is by then.
func (p *pod) mount() {
	if p.w.during(p.lateSecret) {
		p.later(p.w.rest(p.lateSecret), p.mount)
		return
	}
	if p.w.secret.exists && !slices.Equal(p.mounted, p.w.secret.ids) {
		p.mounted = p.w.secret.ids
		if p.agent != nil {
			p.agent.stage()
		}
	}
}

// secret is the generation Secret. ids is replaced, never changed in place.
type secret struct {
	exists  bool
	ids     []protocol.ID
	version int
	// stamp is the record's, as the operator knew it when it wrote this version.
	stamp   string
	backups [][]protocol.ID
}

func (s *secret) has(ref *protocol.Ref) bool { return ref != nil && slices.Contains(s.ids, ref.ID) }

func (w *world) writeSecret(ids []protocol.ID, stamp string) {
	s := &w.secret
	s.exists, s.ids, s.stamp, s.version, s.backups = true, ids, stamp, w.serial(), append(s.backups, ids)
	for _, p := range w.pods {
		if p.phase == running {
			p.later(w.between(100*ms, sec), p.mount)
		}
	}
	w.operator.poke()
}
