package launcher

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/agent/launcher/port"
	"lockstep.local/lockstep/internal/names"
)

const (
	readHealthPath  = "/minio/health/cluster/read"
	writeHealthPath = "/minio/health/cluster"
	holdPoll        = 15 * time.Millisecond
)

// door keeps clients from a MinIO that has just started. Until it has joined its
// peers it answers 503. Worse, one that has found only half the drives of a set
// answers 404 for every object on which those disagree.
//
// The zero value is open, and its channels never fire.
type door struct {
	peers []netip.Addr
	// holds says that clients wait: at the port if the process gets it from us, and else at the connectionHold.
	holds          bool
	port           *port.Port
	connectionHold connectionHold
	// joined fires when the server takes writes, or clients have waited long enough for that.
	joined <-chan struct{}
	// runsSince is zero until the process that listens is not frozen, or no longer.
	runsSince time.Time
	// holdOver ends the hold whatever else holds. Behind NAT it keeps the peers out too.
	holdOver <-chan time.Time

	// guarded lasts until the agent admits clients, or rescanned fires.
	guarded   bool
	rescanned <-chan struct{}
}

// newDoor fails only to hold clients, without which the rest still works.
func newDoor(p *process, kept *port.Port, start control.Start, t timing) (door, error) {
	d := door{peers: start.Peers, guarded: start.Guard}
	if d.guarded {
		d.rescanned = p.whenRescanned(t, start.Unhurried)
	}
	if p.handover == nil {
		return d, nil
	}
	d.port, d.holds, d.holdOver = kept, true, time.After(t.maxGuardedHold)
	return d, kept.Hold(d.peers)
}

// onListening fails as newDoor does.
func (d *door) onListening(p *process, t timing) (err error) {
	if d.port == nil && (d.guarded || len(d.peers) > 0) {
		d.connectionHold, err = holdConnections(p.api.Port, d.peers)
		d.holds, d.holdOver = err == nil, time.After(t.maxGuardedHold)
	}
	return err
}

func (d *door) onRunning(p *process, t timing) {
	d.runsSince = time.Now()
	d.awaitJoined(p, t)
}

// awaitJoined asks MinIO nothing while the guard holds clients anyway, since every question slows its start.
func (d *door) awaitJoined(p *process, t timing) {
	if d.holds && !d.guarded && !d.runsSince.IsZero() {
		d.joined = p.whenJoined(t, d.runsSince.Add(t.maxConnectionHold))
	}
}

func (d *door) setPeers(peers []netip.Addr) error {
	d.peers = peers
	switch {
	case !d.holds:
		return nil
	case d.port != nil:
		return d.port.Hold(peers)
	}
	return d.connectionHold.steer(peers)
}

func (d *door) admit(p *process, t timing) {
	d.guarded, d.rescanned = false, nil
	d.awaitJoined(p, t)
}

func (d *door) endHold() {
	d.holds, d.holdOver, d.joined = false, nil, nil
	d.connectionHold.close()
}

func (d *door) open() {
	d.endHold()
	*d = door{}
}

// whenJoined fires once the process takes writes, or clients have waited for that until limit.
func (p *process) whenJoined(t timing, limit time.Time) <-chan struct{} {
	joined := make(chan struct{})
	go func() {
		defer close(joined)
		var loadingSince time.Time
		p.awaitHealth(p.wanted, writeHealthPath, holdPoll, func(answer local.Health) bool {
			if answer.Reason != names.LoadingBuckets {
				return time.Now().After(limit)
			}
			loadingSince = cmp.Or(loadingSince, time.Now())
			return p.servesWhileLoading(answer) && time.Since(loadingSince) >= p.bucketWait(t)
		})
	}()
	return joined
}

// servesWhileLoading needs the agent's word. MinIO gives the same reason before it has read its settings,
// when it would store objects unencrypted, and before it has made the buckets on a new pool.
func (p *process) servesWhileLoading(answer local.Health) bool {
	return answer.Reason == names.LoadingBuckets && p.loaded.Load()
}

// bucketWait is how long clients wait for MinIO to load every bucket. It serves one that it has
// not come to yet, but sends none of its notifications, so a tenant with targets waits longer.
func (p *process) bucketWait(t timing) time.Duration {
	for name := range p.env {
		if strings.HasPrefix(name, "MINIO_NOTIFY_") {
			return t.maxConnectionHold
		}
	}
	return t.bucketWait
}

// whenRescanned fires once MinIO has looked for its drives again after its peers
// were there. It needs no agent and no credentials, so a server serves without either.
func (p *process) whenRescanned(t timing, unhurried bool) <-chan struct{} {
	rescanned := make(chan struct{})
	go func() {
		defer close(rescanned)
		p.awaitHealth(p.wanted, readHealthPath, t.poll/4, p.servesWhileLoading)
		ctx, cancel := context.WithTimeout(p.wanted, t.rescan)
		defer cancel()
		p.awaitHealth(ctx, writeHealthPath, t.poll/4, p.servesWhileLoading)
		sleep(p.wanted, t.rescan)
		if unhurried {
			sleep(p.wanted, t.unhurried)
		}
	}()
	return rescanned
}

// awaitHealth returns once the process answers path with 200, or with something else that will do.
func (p *process) awaitHealth(ctx context.Context, path string, poll time.Duration, willDo func(local.Health) bool) {
	for ok := true; ok; ok = sleep(ctx, poll) {
		asking, cancel := context.WithTimeout(ctx, healthTimeout)
		answer, _ := p.api.Health(asking, path)
		cancel()
		if answer.Status == http.StatusOK || willDo(answer) {
			return
		}
	}
}
