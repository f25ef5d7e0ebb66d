package load

import (
	"fmt"
	"sync"
	"time"
)

// register is the unit that is checked by itself: what a key shows or, if version
// is not 0, the version that the write of that number made.
type register struct {
	key     *Key
	version int
}

func (r register) String() string {
	if r.version == 0 {
		return r.key.String()
	}
	return fmt.Sprintf("%v, version of write %d", r.key, r.version)
}

type verb string

const (
	put    verb = "put"
	remove verb = "delete"
	retag  verb = "tag"
	get    verb = "get"
	list   verb = "list"
)

// outcome is what the client knows of a write's effect.
type outcome int

const (
	// unknown is the outcome of a write that failed or is in flight. It may land at any later time, or never.
	unknown outcome = iota
	done
	// unsent is the outcome of a write that never reached a server.
	unsent
)

const (
	// absent stands in place of a write's number where there is no object, or no tag.
	absent = 0
	// unseen stands in place of the tag in an answer that does not show tags.
	unseen = -1
)

// operation is one request's effect on one register, or its view of it.
type operation struct {
	register
	verb verb
	// content and tag are the numbers of the writes that made them.
	content, tag int
	// damage is set for an answer that is wrong whatever came before it.
	damage    Fault
	outcome   outcome
	call, end time.Time
	// underLoad marks the reads of the running traffic.
	underLoad bool
}

func (o operation) reads() bool { return o.verb == get || o.verb == list }

// history holds a write from before it is sent, so that a check may run at any time.
type history struct {
	mu         sync.Mutex
	operations []*operation
	puts       int
}

// begin records the operations of one write, and returns the function that ends them.
func (h *history) begin(operations ...operation) (end func(outcome)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	for i := range operations {
		operations[i].call = now
		h.operations = append(h.operations, &operations[i])
	}
	return func(result outcome) {
		h.mu.Lock()
		defer h.mu.Unlock()
		now := time.Now()
		for i := range operations {
			operations[i].outcome, operations[i].end = result, now
		}
		if result == done && operations[0].verb == put {
			h.puts++
		}
	}
}

// reading is a read that has been sent.
type reading struct {
	call      time.Time
	underLoad bool
}

// saw records the answer to a read.
func (h *history) saw(r reading, views ...operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	for _, view := range views {
		view.call, view.end, view.outcome, view.underLoad = r.call, now, done, r.underLoad
		h.operations = append(h.operations, &view)
	}
}

func (h *history) acknowledged() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.puts
}

func (h *history) snapshot() []operation {
	h.mu.Lock()
	defer h.mu.Unlock()
	operations := make([]operation, len(h.operations))
	for i, o := range h.operations {
		operations[i] = *o
	}
	return operations
}
