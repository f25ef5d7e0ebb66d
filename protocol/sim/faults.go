package sim

import (
	"slices"
	"time"

	"lockstep.local/lockstep/protocol"
)

// fault is one kind of trouble. Not every kind uses its victim or its duration.
type fault struct {
	name string
	// harmless kinds must not cost a serving tenant one restart.
	harmless bool
	inject   func(w *world, p *pod, d time.Duration)
}

var faults = []fault{
	{"lossy-gossip", true, func(w *world, _ *pod, d time.Duration) { w.begin(&w.net.lossy, d) }},
	{"partition", true, func(w *world, p *pod, d time.Duration) { w.partition(p, d, d) }},
	{"deafen", true, func(w *world, p *pod, d time.Duration) { w.partition(p, d, 0) }},
	{"mute", true, func(w *world, p *pod, d time.Duration) { w.partition(p, 0, d) }},
	{"isolate", true, func(w *world, p *pod, d time.Duration) {
		w.partition(p, d, d)
		w.begin(&p.noAPI, d)
	}},
	{"replay-gossip", true, func(w *world, p *pod, _ time.Duration) { w.net.replay(p, w.net.tape) }},

	{"api-down", true, func(w *world, _ *pod, d time.Duration) { w.begin(&w.api.down, d) }},
	{"api-slow", true, func(w *world, _ *pod, d time.Duration) { w.begin(&w.api.slow, d) }},
	{"api-unsure", true, func(w *world, _ *pod, d time.Duration) { w.begin(&w.api.unsure, d) }},
	{"api-unreachable", true, func(w *world, p *pod, d time.Duration) { w.begin(&p.noAPI, d) }},
	{"no-watch", true, func(w *world, p *pod, d time.Duration) { w.begin(&p.noWatch, d) }},
	{"stale-watch", true, func(w *world, p *pod, d time.Duration) {
		w.begin(&p.staleWatch, d)
		w.showOldRecords(p)
	}},
	{"label-record", true, func(w *world, _ *pod, _ time.Duration) { w.api.touch() }},

	{"crash-agent", true, func(_ *world, p *pod, d time.Duration) { p.crashAgent(d) }},
	{"crash-agent-midway", true, func(w *world, p *pod, _ time.Duration) {
		if p.agent != nil {
			p.agent.crashIn = 1 + w.rand.IntN(12)
		}
	}},
	{"freeze-agent", true, func(_ *world, p *pod, d time.Duration) {
		if p.agent != nil {
			p.agent.freeze(d)
		}
	}},
	{"crash-operator", true, func(w *world, _ *pod, d time.Duration) { w.operator.crash(d) }},
	{"crash-operator-midway", true, func(w *world, _ *pod, _ time.Duration) { w.operator.crashIn = 1 + w.rand.IntN(4) }},
	{"stale-operator", true, func(w *world, _ *pod, d time.Duration) { w.begin(&w.operator.staleCache, d) }},
	{"late-secret", true, func(w *world, p *pod, d time.Duration) { w.begin(&p.lateSecret, d) }},
	{"slow-pull", true, func(w *world, p *pod, d time.Duration) { w.begin(&p.slowPull, d) }},
	{"cannot-apply", true, func(w *world, p *pod, d time.Duration) { w.begin(&p.cannotApply, d) }},
	{"slow-launcher", true, func(w *world, p *pod, d time.Duration) { w.begin(&p.slowLauncher, d) }},
	{"crash-loop-agent", true, func(w *world, p *pod, d time.Duration) {
		w.begin(&p.slowLauncher, d)
		for range 3 {
			p.later(w.between(0, d), func() { p.crashAgent(w.between(10*ms, 200*ms)) })
		}
	}},

	{"crash-minio", false, func(_ *world, p *pod, _ time.Duration) {
		if p.launcher != nil {
			p.launcher.crash()
		}
	}},
	{"crash-launcher", false, func(w *world, p *pod, d time.Duration) {
		p.killLauncher()
		w.begin(&p.history.disturbed, d)
		p.later(d, p.startLauncher)
	}},
	{"evict-pod", false, func(_ *world, p *pod, _ time.Duration) { p.evict() }},
	{"kill-pod", false, func(_ *world, p *pod, _ time.Duration) { p.destroy() }},
	{"kill-pod-stale-watch", false, func(w *world, p *pod, d time.Duration) {
		w.begin(&p.staleWatch, d+5*sec)
		p.destroy()
	}},
	{"lose-node", false, func(w *world, p *pod, d time.Duration) {
		w.begin(&p.away, d)
		p.destroy()
	}},
	{"roll-pod", false, func(w *world, p *pod, d time.Duration) {
		w.begin(&p.away, d)
		p.outdated = true
		w.operator.poke()
	}},
	{"move-image-tag", false, func(w *world, p *pod, _ time.Duration) { w.moveImageTag(p) }},
	{"pause", false, func(w *world, _ *pod, d time.Duration) {
		w.setPaused(true)
		w.calmAt = max(w.calmAt, w.now+d)
		w.after(d, func() { w.setPaused(false) })
	}},

	{"delete-record", false, func(w *world, _ *pod, _ time.Duration) { w.api.lose("") }},
	// internal/record reads both kinds of restored content as missing.
	{"restore-record", false, func(w *world, _ *pod, _ time.Duration) { w.api.lose(w.api.newUID()) }},
	{"overwrite-record", false, func(w *world, _ *pod, _ time.Duration) { w.api.lose(w.api.uid) }},
	{"delete-secret", false, func(w *world, _ *pod, _ time.Duration) {
		w.oracle.secretLost = true
		w.secret.exists, w.secret.ids, w.secret.version = false, nil, w.serial()
		w.operator.poke()
	}},
	{"restore-secret", false, func(w *world, _ *pod, _ time.Duration) {
		if len(w.secret.backups) > 0 {
			w.oracle.secretLost = true
			w.writeSecret(pick(w, w.secret.backups), "")
		}
	}},
}

func harmlessFaults() []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.harmless })
}

func faultNamed(name string) (fault, bool) {
	i := slices.IndexFunc(faults, func(f fault) bool { return f.name == name })
	if i < 0 {
		return fault{}, false
	}
	return faults[i], true
}

// partition puts p, at times with others, on the far side of a cut.
func (w *world) partition(p *pod, toFar, fromFar time.Duration) {
	several := w.oneIn(3)
	for _, other := range w.pods {
		other.farSide = other == p || (several && w.oneIn(2))
	}
	w.begin(&w.net.cutToFar, toFar)
	w.begin(&w.net.cutFromFar, fromFar)
}

// showOldRecords is a cache that is far behind, also under the pod's next agent.
func (w *world) showOldRecords(p *pod) {
	for _, rec := range w.api.versions {
		if !w.oneIn(2) {
			w.net.carry(p, w.between(ms, 3*sec), protocol.Observed{Record: *rec})
		}
	}
}

// rollBack is a restore of etcd: an old version returns, and nothing marks it as foreign.
func (w *world) rollBack(old *protocol.Record) {
	w.oracle.rewound, w.oracle.secretLost = true, true
	w.api.store(*old)
	w.api.notify(protocol.Doubt{})
	if w.trace != nil {
		w.log("FAULT", "the store is back at "+describeRecord(*old))
	}
}
