package sim

import (
	"math/rand/v2"
	"time"

	"lockstep.local/lockstep/protocol"
)

const (
	ms  = time.Millisecond
	sec = time.Second

	// maxSteps ends a run in which events breed without time passing.
	maxSteps = 5_000_000
)

// world is one tenant and everything around it.
type world struct {
	now   time.Duration
	queue queue
	steps int
	rand  *rand.Rand
	// scripted fixes every delay and sends all data through the codecs.
	scripted bool
	trace    *trace
	// fallback says that the nodes refuse the handover of the port, and slowClients that some request is always in flight.
	fallback, slowClients bool
	// endlessRequests says that none of those finishes in time.
	endlessRequests bool

	pods   []*pod
	byName map[string]*pod
	// registry says which binary each image has now.
	registry map[string]string
	// generations holds all that the operator ever made.
	generations map[protocol.ID]*generation

	api      apiServer
	secret   secret
	net      network
	operator operator
	spec     spec
	oracle   oracle

	// onWrite, if set, is called after each write of the record, and told
	// whether that opened or ended a round.
	onWrite func(opensOrEnds bool)
	// calmAt is when the last fault so far ends.
	calmAt     time.Duration
	healthDue  bool
	reached    Counts
	violation  *Violation
	lastSerial int
}

func newWorld(seed uint64, t *trace) *world {
	w := &world{
		rand:        rand.New(rand.NewPCG(seed, 0)),
		trace:       t,
		byName:      map[string]*pod{},
		generations: map[protocol.ID]*generation{},
		registry:    map[string]string{firstImage: "binary0"},
	}
	w.api.w, w.net.w, w.operator.w, w.oracle.w = w, w, w, w
	w.spec.image, w.spec.previous.image, w.operator.template = firstImage, firstImage, firstImage
	return w
}

func (w *world) after(d time.Duration, do func()) { w.queue.push(w.now+d, do) }

// runUntil carries out events until done, which may be nil, holds. It gives up
// after limit or at the first violation.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	end := w.now + limit
	for w.violation == nil {
		if done != nil && done() {
			return true
		}
		if len(w.queue.events) == 0 || w.queue.events[0].at > end {
			w.now = end
			break
		}
		e := w.queue.pop()
		w.now = e.at
		e.do()
		w.oracle.afterStep()
		w.steps++
		if w.steps > maxSteps {
			w.fail(Converges, "still busy after %d steps", maxSteps)
		}
	}
	return false
}

func (w *world) run(d time.Duration) { w.runUntil(d, nil) }

// between draws a delay. Scripts get the least.
func (w *world) between(least, most time.Duration) time.Duration {
	if w.scripted {
		return least
	}
	return least + time.Duration(w.rand.Int64N(int64(most-least)+1))
}

// oneIn is never true in a script.
func (w *world) oneIn(n int) bool { return !w.scripted && w.rand.IntN(n) == 0 }

func pick[T any](w *world, from []T) T { return from[w.rand.IntN(len(from))] }

// serial returns a number that was never used before.
func (w *world) serial() int {
	w.lastSerial++
	return w.lastSerial
}

// window is a fault that lasts until the given time.
type window time.Duration

func (w *world) during(f window) bool { return w.now < time.Duration(f) }

func (w *world) rest(f window) time.Duration { return max(0, time.Duration(f)-w.now) }

// begin makes a fault last for at least d more.
func (w *world) begin(f *window, d time.Duration) {
	*f = max(*f, window(w.now+d))
	w.calmAt = max(w.calmAt, w.now+d)
}
