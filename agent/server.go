package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"lockstep.local/lockstep/agent/kube"
	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/protocol"
)

const redialInterval = 100 * time.Millisecond

// server is the agent's link to the launcher.
type server struct {
	conn *control.Conn
	// sent is the last command on conn. A state says nothing until it has caught up.
	sent  uint64
	state control.State
	// exitKnown says that state.Exit has been reported.
	exitKnown bool
	// active is the generation whose files MinIO reads.
	active protocol.ID
	// starting is the generation of a start that the launcher has not answered yet.
	starting protocol.ID

	// cancelVerify is set from when the present process's verification began.
	cancelVerify context.CancelFunc
	// cancelGuard is set while the launcher keeps clients from the present process.
	cancelGuard context.CancelFunc
	// stoppedAt is when a round stopped a MinIO that has not taken writes since.
	stoppedAt time.Time
	// lost is what ran when the last launcher was lost, at lostAt, unless that launcher had been told to end.
	lost   protocol.ID
	lostAt time.Time
}

func (a *agent) followLauncher(ctx context.Context) {
	for ok := true; ok; ok = sleep(ctx, redialInterval) {
		conn, err := control.Dial(ctx, a.Socket)
		if err != nil {
			continue
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		for {
			state, err := conn.Receive()
			if err != nil {
				break
			}
			a.post(ctx, func() { a.onLauncherState(ctx, conn, state) })
		}
		stop()
		_ = conn.Close()
		a.post(ctx, a.onLauncherLost)
	}
}

func (a *agent) onLauncherLost() {
	a.endVerification()
	a.endGuard()
	a.searches.abort()
	a.endRejoin()
	was := a.server
	a.server = server{stoppedAt: was.stoppedAt, lost: was.lost, lostAt: was.lostAt}
	if running := was.mayRun(); running != "" && !was.state.Terminating {
		a.server.lost, a.server.lostAt = running, time.Now()
	}
	a.raise(protocol.LauncherLost{})
}

// mayRun includes a start that is under way, since the container can be killed before the launcher has told of it.
func (s server) mayRun() protocol.ID { return cmp.Or(protocol.ID(s.state.Generation), s.starting) }

func (a *agent) onLauncherState(ctx context.Context, conn *control.Conn, state control.State) {
	s := &a.server
	if s.conn == conn && state.SelfRestarts != s.state.SelfRestarts {
		// Its peers went on without it for a moment, so it is verified again, which calls for a catch-up.
		a.endVerification()
	}
	s.conn, s.state = conn, state
	if s.lost != "" && state.Starts == 0 {
		// Under cgroup v2, a MinIO that runs out of memory takes the launcher along.
		a.reportExit(ctx, protocol.Exited{ID: s.lost, Error: "its container was killed, as it is when it exceeds its memory limit", Ago: time.Since(s.lostAt)})
	}
	s.lost = ""
	if state.Searched != nil {
		a.searches.onAnswer(*state.Searched)
	}
	if state.Tried != nil {
		a.trials.onAnswer(*state.Tried)
	}
	if state.Seq < s.sent {
		return
	}
	s.starting = ""
	running := protocol.ID(state.Generation)
	if state.Exit != nil && !s.exitKnown {
		s.exitKnown = true
		a.onExit(ctx, *state.Exit)
	}
	a.followGuard(ctx)
	if running == "" {
		a.endVerification()
	} else {
		s.active = running
		if !state.Frozen && s.cancelVerify == nil {
			a.beginVerification(ctx, running)
		}
	}
	a.raise(a.process())
}

func (a *agent) process() protocol.Process {
	state := a.server.state
	p := protocol.Process{Running: protocol.ID(state.Generation), Frozen: state.Frozen, Preparing: state.Preparing, Busy: a.clients.busy}
	p.Holds, p.Quiesced, p.KeptPort = state.Holds, state.Quiesced, state.KeptPort
	p.Freezes, p.Blank, p.Behind = a.launcherKnows(control.OpThaw), a.blank(), a.behind()
	// A container on its way out can still vote, but can start nothing.
	if !state.Terminating {
		p.Binaries = binaries(state)
	}
	for _, drive := range state.Drives {
		if p.Deployment == "" {
			p.Deployment = drive.Deployment
		}
	}
	return p
}

// retellProcess is for news of the agent's own. If a command is under way, the launcher's answer will carry it.
func (a *agent) retellProcess() {
	if a.server.conn != nil && a.server.state.Seq >= a.server.sent {
		a.raise(a.process())
	}
}

func binaries(state control.State) protocol.Binaries {
	var all protocol.Binaries
	if state.Binary != "" {
		all = append(all, protocol.Binary{Image: state.Image, Checksum: state.Binary})
	}
	for _, export := range state.Exports {
		if export.Problem == "" {
			all = append(all, protocol.Binary{Image: export.Image, Checksum: export.Binary})
		}
	}
	return all
}

func (a *agent) onExit(ctx context.Context, exit control.Exit) {
	id := protocol.ID(exit.Generation)
	reason := exit.Status
	// Without the generation there is no telling what in the output is secret.
	if gen, found := a.disk.Generation(id); found {
		reason = explainExit(exit, gen.Env)
	}
	a.reportExit(ctx, protocol.Exited{ID: id, Error: reason})
}

func (a *agent) reportExit(ctx context.Context, exit protocol.Exited) {
	a.Log.Warn("MinIO ended unasked", "reason", exit.Error)
	a.Metrics.Exits.Inc()
	a.showRunning(0)
	a.noteAbsence()
	a.event(ctx, kube.Warning, "MinIOExited", "MinIO ended unasked and will be started again: "+exit.Error)
	a.raise(exit)
}

func (a *agent) startMinIO(start protocol.Start) {
	a.endVerification()
	gen, found := a.disk.Generation(start.ID)
	err := errNotStaged
	if found {
		err = a.disk.Activate(gen)
	}
	a.problems.start = describe("cannot write MinIO's files", err)
	if err != nil {
		a.raise(protocol.Exited{ID: start.ID, Error: a.problems.start})
		a.raise(a.process())
		return
	}
	a.Log.Info("starting MinIO", "generation", gen.Number)
	a.Metrics.Starts.Inc()
	a.server.active, a.server.starting, a.server.exitKnown = gen.ID, gen.ID, false
	run := a.describeStart(gen, start.Binary)
	run.Freeze, run.Guard = start.Freeze, a.guards()
	run.Unhurried = a.server.state.Starts == 0 && a.servingPeer() != nil
	// Only a round's start follows the Prepare at which the peers were looked up.
	if a.server.stoppedAt.IsZero() {
		a.clients.peers = nil
	}
	if run.Guard || (run.Freeze && a.clients.foundAll()) {
		run.Peers = a.knownPeers()
	}
	a.command(control.OpStart, run)
}

func (a *agent) prepareMinIO(prepare protocol.Prepare) {
	if gen, found := a.disk.Generation(prepare.ID); found {
		a.command(control.OpPrepare, a.describeStart(gen, prepare.Binary))
	} else {
		a.raise(a.process())
	}
}

func (a *agent) describeStart(gen protocol.Generation, binary protocol.Binary) *control.Start {
	return &control.Start{
		Generation: string(gen.ID), Env: a.disk.Environment(gen), Flags: gen.Flags, TLS: gen.TLS, Host: a.host(a.Pod),
		Image: binary.Image, Binary: binary.Checksum,
	}
}

func (a *agent) stopMinIO(stop protocol.Stop) {
	a.endVerification()
	if stop.Retire {
		a.server.stoppedAt = time.Time{}
		a.showRunning(0)
		a.command(control.OpRetire, nil)
		return
	}
	if a.server.stoppedAt.IsZero() {
		a.server.stoppedAt = time.Now()
	}
	a.command(control.OpStop, nil)
}

func (a *agent) launcherKnows(op control.Op) bool { return slices.Contains(a.server.state.Knows, op) }

func (a *agent) command(op control.Op, start *control.Start) {
	a.tell(control.Command{Op: op, Start: start})
}

// tell drops the connection if it fails. The next one tells what became of the command.
func (a *agent) tell(command control.Command) {
	s := &a.server
	if s.conn == nil {
		return
	}
	s.sent++
	_, err := s.conn.Send(command)
	if err != nil {
		a.Log.Warn("lost the launcher", "error", err)
		_ = s.conn.Close()
	}
}
