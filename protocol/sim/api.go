package sim

import (
	"slices"
	"strconv"
	"time"

	"lockstep.local/lockstep/protocol"
)

const maxCallDelay = 6 * sec

// apiServer stores the record's ConfigMap and answers the agents' calls.
type apiServer struct {
	w *world
	// uid is empty while there is no object.
	uid   string
	stamp string
	// record is nil while the object counts as missing: it is absent, empty,
	// voided, or was restored from a backup.
	record *protocol.Record
	// versions is every record that was ever stored.
	versions []*protocol.Record
	objects  int

	down, slow window
	// unsure loses the answers to writes, which land all the same.
	unsure window
}

func (s *apiServer) reachable(p *pod) bool { return !s.w.during(s.down) && !s.w.during(p.noAPI) }

// delay is one way of a call.
func (s *apiServer) delay() time.Duration {
	if s.w.during(s.slow) && s.w.oneIn(2) {
		return s.w.between(0, maxCallDelay)
	}
	return s.w.between(2*ms, 15*ms)
}

// call runs serve at one instant between a request and its answer. The agent
// gets failed if the server cannot be reached.
func (s *apiServer) call(a *agent, failed protocol.Event, serve func() protocol.Event) {
	s.w.after(s.delay(), func() {
		answer := failed
		if s.reachable(a.pod) {
			answer = serve()
		}
		a.deliverAfter(s.delay(), answer)
	})
}

func (s *apiServer) fetch(a *agent) {
	s.call(a, protocol.Fetched{}, func() protocol.Event {
		return protocol.Fetched{Record: s.record, Missing: s.record == nil}
	})
}

func (s *apiServer) write(a *agent, next protocol.Record) {
	s.call(a, protocol.Written{}, func() protocol.Event {
		if !s.swap(a.name, next) {
			return protocol.Written{}
		}
		if s.w.during(s.unsure) {
			s.w.log(a.name, "is told that its write failed")
			s.w.reached[WriteLandedUnknown]++
			return protocol.Written{}
		}
		return protocol.Written{Record: s.record}
	})
}

func (s *apiServer) void(a *agent, stamp string) {
	s.call(a, protocol.Written{}, func() protocol.Event {
		if stamp == s.stamp {
			s.w.oracle.onVoid(a.pod)
			s.lose(s.uid)
		}
		return protocol.Written{}
	})
}

func (s *apiServer) checkAbsent(a *agent, check protocol.CheckAbsent) {
	s.call(a, protocol.Absent{Round: check.Round}, func() protocol.Event {
		absent := slices.DeleteFunc(slices.Clone(check.Pods), func(pod string) bool { return s.w.byName[pod].scheduled() })
		return protocol.Absent{Round: check.Round, Pods: absent}
	})
}

// swap is the compare-and-swap.
func (s *apiServer) swap(writer string, next protocol.Record) bool {
	if next.Stamp != s.stamp {
		s.w.reached[WriteConflicted]++
		return false
	}
	if s.w.trace != nil {
		s.w.log(writer, "WRITES "+describeRecord(next))
	}
	s.w.oracle.onWrite(s.record, next)
	opensOrEnds := s.record != nil && (s.record.Round == nil) != (next.Round == nil)
	s.store(s.w.recode(next))
	if s.w.onWrite != nil {
		s.w.onWrite(opensOrEnds)
	}
	return true
}

func (s *apiServer) store(rec protocol.Record) {
	s.stamp = strconv.Itoa(s.w.serial())
	rec.Stamp = s.stamp
	s.record, s.versions = &rec, append(s.versions, &rec)
	s.notify(protocol.Observed{Record: rec})
}

// touch is someone's label: it moves the stamp and nothing else.
func (s *apiServer) touch() {
	if s.record != nil {
		s.store(*s.record)
	}
}

// lose leaves an object with the given UID, or none, that counts as missing.
func (s *apiServer) lose(uid string) {
	s.uid, s.stamp, s.record = uid, strconv.Itoa(s.w.serial()), nil
	s.notify(protocol.Doubt{})
}

func (s *apiServer) newUID() string {
	s.objects++
	return "uid" + strconv.Itoa(s.objects)
}

// notify is the watch. Its events may be late, out of order or lost.
func (s *apiServer) notify(e protocol.Event) {
	for _, p := range s.w.pods {
		if p.agent != nil && s.reachable(p) && !s.w.during(p.noWatch) {
			p.agent.deliverAfter(s.delay(), e)
		}
	}
	s.w.operator.poke()
}
