package sim

import (
	"time"

	"lockstep.local/lockstep/protocol"
)

// hold is the launcher's hold on the clients of a process, ahead of its stop.
type hold struct{ quiesced bool }

// quiesce lets requests finish. The launcher cuts off one that takes too long, and then never reports that all have.
func (l *launcher) quiesce() {
	w, p, takes := l.w, l.process, l.w.between(10*ms, 300*ms)
	if p == nil {
		return
	}
	h := &hold{}
	p.hold = h
	after := func(d time.Duration, do func()) {
		l.whileRunning(p, d, func() {
			if p.hold == h {
				do()
				l.report()
			}
		})
	}
	if w.endlessRequests || (w.slowClients && w.oneIn(4)) {
		w.reached[ClientOutlastedQuiesce]++
	} else {
		after(takes, func() { h.quiesced = true })
	}
	after(maxQuiesce, func() { p.hold = nil })
}

func (p *process) quiesced() bool { return p.hold != nil && p.hold.quiesced }

func (o *oracle) onQuiesce(p *pod) {
	if p.saved.Round == nil {
		o.w.fail(NoHarm, "%s holds its clients back outside a round", p.name)
	}
}

// checkClientsGone is about the first stop of a round, which breaks requests on every server.
func (o *oracle) checkClientsGone(stopping *pod) {
	if !o.faultless {
		return
	}
	for _, p := range o.w.pods {
		if m := p.minio(); m != nil && m.healthy && !m.halted && !m.quiesced() {
			o.w.fail(StopTogether, "%s stops while %s has clients", stopping.name, p.name)
		}
	}
}

// onRelease holds that a dial which was refused is made again before any server goes on.
func (o *oracle) onRelease(p *pod, e protocol.Release) {
	if !e.AtOnce {
		return
	}
	o.w.reached[ReleasedAtOnce]++
	for _, peer := range o.w.pods {
		if m := peer.minio(); o.faultless && m != nil && !m.keptPort {
			o.w.fail(StartTogether, "%s goes on at once, although the port of %s was closed", p.name, peer.name)
		}
	}
}
