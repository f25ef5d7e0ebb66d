package sim

import "lockstep.local/lockstep/protocol"

// flaw is how a generation's settings kill MinIO.
type flaw int

const (
	sound flaw = iota
	diesAtOnce
	// diesLater gets as far as listening, so it is frozen first.
	diesLater
)

// settings stands for all of a generation but its pools.
type settings struct {
	serial int
	flaw   flaw
	image  string
}

type generation struct {
	protocol.Ref
	settings
	// exits counts its processes that ended unasked.
	exits int
}

// newPool lays out a pool as MinIO would: the largest erasure set that divides its drives.
func newPool(name string, servers, drives int) protocol.Pool {
	setSize := 16
	for servers*drives%setSize != 0 {
		setSize--
	}
	return protocol.Pool{Name: name, StatefulSet: name, Servers: servers, Drives: drives, SetSize: setSize, Parity: min(setSize/2, 4)}
}

// takesWrites counts drives set by set, without the protocol's own arithmetic.
func takesWrites(pools protocol.Pools, up func(pod string) bool) bool {
	for _, pool := range pools {
		serverUp := make([]bool, pool.Servers)
		for i := range serverUp {
			serverUp[i] = up(pool.Pod(i))
		}
		need := max(pool.SetSize-pool.Parity, pool.SetSize/2+1)
		for first := 0; first < pool.Servers*pool.Drives; first += pool.SetSize {
			online := 0
			for drive := first; drive < first+pool.SetSize; drive++ {
				if serverUp[drive%pool.Servers] {
					online++
				}
			}
			if online < need {
				return false
			}
		}
	}
	return true
}

func (p *pod) minio() *process {
	if p.launcher == nil {
		return nil
	}
	return p.launcher.process
}

func (p *pod) online() bool {
	m := p.minio()
	return m != nil && m.listening && !m.frozen && !m.halted && m.generation.flaw == sound
}

// checkHealthSoon lets the servers take writes once enough of them are online.
func (w *world) checkHealthSoon() {
	if w.healthDue {
		return
	}
	w.healthDue = true
	w.after(w.between(200*ms, 600*ms), func() {
		w.healthDue = false
		g := w.oracle.running
		if g == nil || !takesWrites(g.Pools, func(pod string) bool { return w.byName[pod].online() }) {
			return
		}
		for _, p := range w.pods {
			if p.online() && !p.minio().healthy {
				p.minio().healthy, p.formatted, p.history.served = true, true, g
				p.launcher.report()
			}
		}
	})
}
