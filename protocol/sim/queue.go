package sim

import "time"

type event struct {
	at    time.Duration
	order uint64
	do    func()
}

func (e event) before(other event) bool {
	return e.at < other.at || (e.at == other.at && e.order < other.order)
}

// queue is a binary heap of events, first in first out within one instant.
// container/heap would box each event, in the simulator's hottest loop.
type queue struct {
	events []event
	pushed uint64
}

func (q *queue) push(at time.Duration, do func()) {
	q.pushed++
	e, i := event{at, q.pushed, do}, len(q.events)
	q.events = append(q.events, e)
	for ; i > 0 && e.before(q.events[(i-1)/2]); i = (i - 1) / 2 {
		q.events[i] = q.events[(i-1)/2]
	}
	q.events[i] = e
}

func (q *queue) pop() event {
	n := len(q.events) - 1
	first, last, i := q.events[0], q.events[n], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && q.events[child+1].before(q.events[child]) {
			child++
		}
		if !q.events[child].before(last) {
			break
		}
		q.events[i] = q.events[child]
	}
	q.events[i] = last
	q.events = q.events[:n]
	return first
}
