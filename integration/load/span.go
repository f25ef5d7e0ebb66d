package load

import (
	"slices"
	"time"
)

// Request is one request that has ended.
type Request struct {
	Sent  time.Time
	Took  time.Duration
	Err   error
	Write bool
}

// Span is the requests of a stretch of time, in the order of their sending.
type Span []Request

// Since returns the requests that were sent from then on and have ended.
func (l *Load) Since(then time.Time) (span Span) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.requests {
		if !r.sent.Before(then) {
			span = append(span, Request{r.sent, r.took, r.err, r.write})
		}
	}
	slices.SortFunc(span, func(a, b Request) int { return a.Sent.Compare(b.Sent) })
	return span
}

// InFlightSince is when the oldest request that has not ended was sent, or else now.
func (l *Load) InFlightSince() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	oldest := time.Now()
	for _, sent := range l.open {
		if sent.Before(oldest) {
			oldest = sent
		}
	}
	return oldest
}

// Failed returns the requests that failed.
func (s Span) Failed() Span {
	return slices.DeleteFunc(slices.Clone(s), func(r Request) bool { return r.Err == nil })
}

// Window lasts from the sending of the first request that failed to that of the
// first one after the last failure.
func (s Span) Window() time.Duration {
	failed := s.Failed()
	if len(failed) == 0 {
		return 0
	}
	end := failed[len(failed)-1].Sent
	if next := slices.IndexFunc(s, func(r Request) bool { return r.Sent.After(end) }); next >= 0 {
		end = s[next].Sent
	}
	return end.Sub(failed[0].Sent)
}

// Pause is the longest time in which no write was acknowledged.
func (s Span) Pause() (longest time.Duration) {
	var acknowledged []time.Time
	for _, r := range s {
		if r.Write && r.Err == nil {
			acknowledged = append(acknowledged, r.Sent.Add(r.Took))
		}
	}
	slices.SortFunc(acknowledged, time.Time.Compare)
	for i := 1; i < len(acknowledged); i++ {
		longest = max(longest, acknowledged[i].Sub(acknowledged[i-1]))
	}
	return longest
}

// Slowest is the longest that any request took, whether it failed or not.
func (s Span) Slowest() (slowest time.Duration) {
	for _, r := range s {
		slowest = max(slowest, r.Took)
	}
	return slowest
}
