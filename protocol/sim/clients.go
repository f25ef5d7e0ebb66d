package sim

import (
	"time"

	"lockstep.local/lockstep/protocol"
)

// gate is an agent's hold on its pod's clients. The kernel lifts a dead agent's.
type gate struct {
	closed bool
	// emptyAt is when the last client's request ends.
	emptyAt time.Duration
}

func (a *agent) quiesce(e protocol.Quiesce) {
	w, takes := a.w, a.w.between(100*ms, 500*ms)
	if !w.oracle.faultless && w.oneIn(4) {
		takes = w.between(sec, 10*sec)
		w.reached[ClientOutlastedQuiesce]++
	}
	if a.saved.Round == nil {
		w.fail(NoHarm, "%s holds its clients back outside a round", a.name)
	}
	a.gate = gate{closed: true, emptyAt: w.now + takes}
	a.deliverAfter(takes, protocol.Quiesced(e))
}

// checkClientsGone is about the first stop of a round, which breaks requests on every server.
func (o *oracle) checkClientsGone(stopping *pod) {
	if !o.faultless {
		return
	}
	for _, p := range o.w.pods {
		a, m := p.agent, p.minio()
		if a == nil || m == nil || !m.healthy || m.halted || (p == stopping && !o.w.gated) {
			continue
		}
		if !a.gate.closed || a.gate.emptyAt > o.w.now {
			o.w.fail(StopTogether, "%s stops while %s has clients", stopping.name, p.name)
		}
	}
}
