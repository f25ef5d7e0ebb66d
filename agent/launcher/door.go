package launcher

import (
	"context"
	"net/http"
	"net/netip"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
)

// door keeps clients from a MinIO that has just started. Until it has joined its
// peers it answers 503. Worse, one that has found only half the drives of a set
// answers 404 for every object on which those disagree.
//
// The zero value is open, and its channels never fire.
type door struct {
	peers          []netip.Addr
	connectionHold connectionHold
	// joined fires when the server takes writes, or clients have waited long enough for that.
	joined    <-chan struct{}
	hasJoined bool
	// holdOver ends the connection hold whatever else holds. Behind NAT it keeps the peers out too.
	holdOver <-chan time.Time

	// guarded lasts until the agent admits clients, or rescanned fires.
	guarded   bool
	rescanned <-chan struct{}
}

func newDoor(p *process, start control.Start, t timing) door {
	d := door{peers: start.Peers, guarded: start.Guard}
	if d.guarded {
		d.rescanned = p.whenRescanned(t)
	}
	return d
}

// onListening fails only to open the connectionHold, without which the rest still works.
func (d *door) onListening(p *process, t timing) (err error) {
	if d.guarded || len(d.peers) > 0 {
		d.connectionHold, err = holdConnections(p.api.Port, d.peers)
		d.holdOver = time.After(t.maxGuardedHold)
	}
	return err
}

// onRunning is for when the process that listens is not frozen, or no longer.
func (d *door) onRunning(p *process, t timing) {
	if d.connectionHold.listener != nil {
		d.joined = p.whenHealthy(writeHealthPath, t.maxConnectionHold, holdPoll)
	}
}

func (d *door) setPeers(peers []netip.Addr) error {
	d.peers = peers
	if d.connectionHold.listener == nil {
		return nil
	}
	return d.connectionHold.steer(peers)
}

func (d *door) onJoined() {
	d.joined, d.hasJoined = nil, true
	if !d.guarded {
		d.connectionHold.close()
	}
}

func (d *door) admit() {
	d.guarded, d.rescanned = false, nil
	if d.hasJoined {
		d.connectionHold.close()
	}
}

func (d *door) open() {
	d.connectionHold.close()
	*d = door{}
}

// whenRescanned fires once MinIO has looked for its drives again after its peers
// were there. It needs no agent and no credentials, so a server serves without either.
func (p *process) whenRescanned(t timing) <-chan struct{} {
	rescanned := make(chan struct{})
	go func() {
		defer close(rescanned)
		p.awaitHealth(p.wanted, readHealthPath, t.poll/4)
		<-p.whenHealthy(writeHealthPath, t.rescan, t.poll/4)
		sleep(p.wanted, t.rescan)
	}()
	return rescanned
}

// whenHealthy fires once the process answers path with 200, or after limit.
func (p *process) whenHealthy(path string, limit, poll time.Duration) <-chan struct{} {
	ctx, cancel := context.WithTimeout(p.wanted, limit)
	go func() {
		defer cancel()
		p.awaitHealth(ctx, path, poll)
	}()
	return ctx.Done()
}

func (p *process) awaitHealth(ctx context.Context, path string, poll time.Duration) {
	for sleep(ctx, poll) {
		asking, cancel := context.WithTimeout(ctx, healthTimeout)
		status, _ := p.api.Status(asking, p.api.Port, path, nil)
		cancel()
		if status == http.StatusOK {
			return
		}
	}
}
