package launcher

import (
	"context"
	"net/http"
	"net/netip"
	"time"
)

// door keeps clients from a MinIO that has just started. Until it has joined its
// peers it answers 503. Worse, one that has found only half the drives of a set
// answers 404 for every object on which those disagree.
//
// The zero value is open, and its channels never fire.
type door struct {
	peers []netip.Addr
	lobby lobby
	// joined fires when the server takes writes, or clients have waited long enough for that.
	joined    <-chan struct{}
	hasJoined bool
	// lobbyOver ends the lobby whatever else holds. Behind NAT it keeps the peers out too.
	lobbyOver <-chan time.Time

	// guarded lasts until the agent admits clients, or rescanned fires.
	guarded   bool
	rescanned <-chan struct{}
}

func newDoor(p *process, start Start, t timing) door {
	d := door{peers: start.Peers, guarded: start.Guard}
	if d.guarded {
		d.rescanned = p.whenRescanned(t)
	}
	return d
}

// onListening fails only to open the lobby, without which the rest still works.
func (d *door) onListening(p *process, t timing) (err error) {
	if d.guarded || len(d.peers) > 0 {
		d.lobby, err = openLobby(p.api.port, d.peers)
		d.lobbyOver = time.After(t.maxGuardedLobby)
	}
	return err
}

// onRunning is for when the process that listens is not frozen, or no longer.
func (d *door) onRunning(p *process, t timing) {
	if d.lobby.listener != nil {
		d.joined = p.whenHealthy(writeHealthPath, t.maxLobby, lobbyPoll)
	}
}

func (d *door) setPeers(peers []netip.Addr) error {
	d.peers = peers
	if d.lobby.listener == nil {
		return nil
	}
	return d.lobby.steer(peers)
}

func (d *door) onJoined() {
	d.joined, d.hasJoined = nil, true
	if !d.guarded {
		d.lobby.close()
	}
}

func (d *door) admit() {
	d.guarded, d.rescanned = false, nil
	if d.hasJoined {
		d.lobby.close()
	}
}

func (d *door) open() {
	d.lobby.close()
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
		status, _ := p.api.status(asking, p.api.port, path, nil)
		cancel()
		if status == http.StatusOK {
			return
		}
	}
}
