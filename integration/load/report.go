package load

import (
	"fmt"
	"slices"
	"time"
)

// outageGap is the time without a failure that ends an outage.
const outageGap = time.Second

type request struct {
	sent  time.Time
	took  time.Duration
	err   error
	write bool
}

// Outage is a stretch of time in which requests that were sent failed.
type Outage struct {
	Start    time.Time
	Duration time.Duration
	Failed   int
	// First is the error of its first request.
	First error
}

// Uploads counts the multipart and slow uploads of the running traffic, which are in no other figure.
type Uploads struct {
	Begun, Failed int
	LastError     error
}

// Report is what the client saw.
type Report struct {
	Requests, Failed int
	// Acknowledged counts the objects and versions that were stored.
	Acknowledged int
	Uploads      Uploads
	// Quirks counts the keys and versions that showed each, as of the last check.
	Quirks  map[Quirk]int
	Outages []Outage
	// TimeWithErrors is the sum of the outages.
	TimeWithErrors time.Duration
	// Slowest is the longest that a successful request took.
	Slowest time.Duration
}

func summarize(requests []request, acknowledged int) Report {
	slices.SortFunc(requests, func(a, b request) int { return a.sent.Compare(b.sent) })
	report := Report{Requests: len(requests), Acknowledged: acknowledged}
	var lastFailure time.Time
	for _, r := range requests {
		if r.err == nil {
			report.Slowest = max(report.Slowest, r.took)
			continue
		}
		if report.Failed == 0 || r.sent.Sub(lastFailure) > outageGap {
			report.Outages = append(report.Outages, Outage{Start: r.sent, First: r.err})
		}
		outage := &report.Outages[len(report.Outages)-1]
		outage.Duration = r.sent.Sub(outage.Start) + Interval
		outage.Failed++
		report.Failed++
		lastFailure = r.sent
	}
	for _, outage := range report.Outages {
		report.TimeWithErrors += outage.Duration
	}
	return report
}

func (r Report) String() string {
	text := fmt.Sprintf("%d requests, %d failed, %.1f s with errors, slowest success %.1f s, %d writes acknowledged",
		r.Requests, r.Failed, r.TimeWithErrors.Seconds(), r.Slowest.Seconds(), r.Acknowledged)
	if u := r.Uploads; u.Failed > 0 {
		text += fmt.Sprintf("\n  %d of %d multipart and slow uploads failed, last: %v", u.Failed, u.Begun, u.LastError)
	}
	for _, o := range r.Outages {
		text += fmt.Sprintf("\n  %s: %d failed in %.1f s, first: %v", o.Start.Format("15:04:05.000"), o.Failed, o.Duration.Seconds(), o.First)
	}
	return text
}
