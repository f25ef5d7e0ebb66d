package launcher

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/port"
	"lockstep.local/lockstep/agent/supervisor"
)

// laterOps is control.State.Knows.
var laterOps = []control.Op{control.OpSearch, control.OpPeers, control.OpAdmit, control.OpFreeze, control.OpThaw, control.OpTry, control.OpLoaded, control.OpDisconnect, control.OpIsolate}

// runner owns MinIO's process. Only the goroutine of Run touches it.
type runner struct {
	Config
	binary    binary
	exports   []export
	inspector *inspector
	searcher  *searcher
	trials    trials
	health    *health
	// ended is closed when Run returns.
	ended <-chan struct{}

	agent   *session
	state   control.State
	process *process
	ahead   ahead
	// listening fires for a process that has a freeze or a guard.
	listening   <-chan struct{}
	startFreeze startFreeze
	door        door
	quiesce     quiesce
	// port stays open between two processes until portExpires.
	port        *port.Port
	portExpires <-chan time.Time
	// unfreeze is set from OpFreeze until the process ends or goes on.
	unfreeze <-chan time.Time
	// found delivers each export that appears.
	found <-chan export
	// idle fires when a terminating container's MinIO may be stopped.
	idle chan struct{}
}

// Run is the minio container. It returns after SIGTERM, once MinIO is reaped.
func Run(cfg Config, signals <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r := &runner{
		Config:    cfg,
		port:      port.New(cfg.minioPort),
		inspector: newInspector(cfg.pod.Drives, cfg.pod.SubPath, cfg.timing.inspect),
		health:    &health{timing: cfg.timing, restarted: make(chan struct{}, 1)},
		state:     control.State{Version: control.Version, Knows: laterOps, Image: cfg.pod.Image, SubPath: cfg.pod.SubPath},
		ended:     ctx.Done(),
	}
	r.trials.done = make(chan control.Tried)
	defer r.trials.end()
	r.searcher = newSearcher(r.inspector, cfg.pod.SubPath)

	probeListener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.probeAddress)
	if err != nil {
		return fmt.Errorf("listen for probes: %w", err)
	}
	server := &http.Server{Handler: (&probes{pod: cfg.pod, health: r.health}).handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(probeListener) }()
	defer func() { _ = server.Close() }()

	// Without a server we stay up: the agent can then put the reason in status.
	if r.binary, err = findBinary(ctx, cfg.binaries, cfg.stdout); err != nil {
		r.state.Problem = err.Error()
		r.log.Error("MinIO cannot run", "error", err)
	}
	r.state.Binary, r.state.Release = r.binary.checksum, r.binary.release()
	r.state.Drives = r.inspector.inspect()
	r.found = r.watchExports(ctx)

	driveListener, err := listenControl(ctx, drives.SocketBeside(cfg.socket))
	if err != nil {
		return fmt.Errorf("listen for the agent: %w", err)
	}
	defer func() { _ = driveListener.Close() }()
	go drives.NewServer(cfg.pod).Serve(driveListener)

	control, err := listenControl(ctx, cfg.socket)
	if err != nil {
		return fmt.Errorf("listen for the agent: %w", err)
	}
	defer func() { _ = control.Close() }()
	requests := make(chan request)
	go acceptSessions(ctx, control, requests, r.log)

	defer r.port.Close()
	defer r.ahead.discard()
	for !r.state.Terminating || r.process != nil {
		r.step(requests, signals)
	}
	return nil
}

func (r *runner) step(requests <-chan request, signals <-chan os.Signal) {
	var exited <-chan struct{}
	if r.process != nil {
		exited = r.process.done
	}
	select {
	case req := <-requests:
		if req.from.fenced.Load() {
			return
		}
		r.serve(req)
	case sig := <-signals:
		r.onSignal(sig)
	case <-exited:
		r.onExit()
	case <-r.health.restarted:
		r.state.SelfRestarts++
		r.log.Info("MinIO has restarted itself")
	case <-r.listening:
		r.onListening()
	case <-r.startFreeze.thaw:
		r.thaw()
	case <-r.unfreeze:
		r.thaw()
	case <-r.door.joined:
		r.door.endHold()
		r.log.Info("MinIO has joined its peers, or had its time to")
	case <-r.door.rescanned:
		r.admit()
	case <-r.door.holdOver:
		r.door.endHold()
	case err := <-r.quiesce.outcome:
		r.onQuiesced(err)
	case <-r.quiesce.expires:
		r.endQuiesce()
	case <-r.portExpires:
		r.closePort()
	case <-r.ahead.loaded:
		r.ahead.loaded = nil
	case <-r.ahead.expired:
		r.ahead.discard()
	case e := <-r.found:
		r.addExport(e)
	case answer := <-r.searcher.done:
		r.state.Searched = &answer
	case answer := <-r.trials.done:
		r.state.Tried = &answer
	case <-r.idle:
		r.retire()
	}
	r.admitHeld()
	r.report()
	r.state.Searched, r.state.Tried = nil, nil
}

func (r *runner) serve(req request) {
	if req.command == nil {
		r.agent, r.state.Seq = req.from, 0
		return
	}
	switch req.command.Op {
	case control.OpStart:
		r.start(*req.command.Start)
	case control.OpPrepare:
		r.prepare(*req.command.Start)
	case control.OpLeave:
		r.health.withdraw(r.timing.maxLeave)
	case control.OpStop:
		r.stop(r.health.pause)
	case control.OpRetire:
		r.retire()
	case control.OpQuiesce:
		r.beginQuiesce(*req.command.Quiesce)
	case control.OpRelease:
		r.startFreeze.release(req.command.AtOnce)
		r.log.Info("MinIO is released", "atOnce", req.command.AtOnce)
	case control.OpInspect:
		r.state.Drives, r.state.DrivesUsed = r.inspector.inspect(), r.process != nil
	case control.OpSearch:
		r.searcher.begin(*req.command.Search, r.ended)
	case control.OpTry:
		r.beginTrial(*req.command.Trial)
	case control.OpPeers:
		err := r.door.setPeers(req.command.Peers)
		if err != nil {
			r.log.Warn("a new peer has to wait with the clients", "error", err)
		}
	case control.OpLoaded:
		if r.process != nil {
			r.process.loaded.Store(true)
		}
	case control.OpAdmit:
		r.admit()
	case control.OpFreeze:
		r.freeze()
	case control.OpDisconnect:
		r.disconnect(req.command.Peers)
	case control.OpIsolate:
		r.isolate()
	case control.OpThaw:
		if r.unfreeze != nil {
			r.thaw()
		}
	}
	r.state.Seq = req.command.Seq
}

func (r *runner) onListening() {
	r.listening = nil
	frozen := r.startFreeze.wanted
	if frozen {
		r.startFreeze.freeze(r.process, r.timing)
	}
	err := r.door.onListening(r.process, r.timing)
	if err != nil {
		r.log.Warn("clients reach MinIO before it has joined its peers", "error", err)
	}
	if !frozen {
		r.door.onRunning(r.process, r.timing)
	}
	r.log.Info("MinIO listens, and waits for its peers")
}

func (r *runner) thaw() {
	r.process.signal(syscall.SIGCONT)
	r.startFreeze, r.unfreeze = startFreeze{}, nil
	r.door.onRunning(r.process, r.timing)
	r.log.Info("MinIO goes on")
}

func (r *runner) admit() {
	if r.door.guarded {
		r.door.admit(r.process, r.timing)
		r.health.guard(false)
		r.log.Info("MinIO is open to clients")
	}
}

func (r *runner) freeze() {
	p := r.process
	if p == nil || r.unfreeze != nil {
		return
	}
	r.health.pause()
	r.quiesce.interrupt()
	p.awaitIdle(r.timing.freezeGrace)
	p.signal(syscall.SIGSTOP)
	r.startFreeze, r.unfreeze = startFreeze{}, time.After(r.timing.maxFreeze)
	r.log.Info("MinIO is frozen")
}

func (r *runner) prepare(start control.Start) {
	r.ahead.discard()
	server, problem := r.choose(start)
	if problem != "" {
		return
	}
	var err error
	if r.ahead, err = startAhead(r.Config, r.port, server, start); err != nil {
		r.log.Warn("cannot load the next MinIO ahead, so the pause will be longer", "error", err)
	}
	r.openPortAhead()
}

func (r *runner) start(start control.Start) {
	if r.process != nil {
		return
	}
	r.state.Starts++
	r.state.DrivesUsed = true
	server, problem := r.choose(start)
	r.process = r.ahead.take(start)
	loadedAhead := r.process != nil
	if !loadedAhead && problem == "" {
		var err error
		if r.process, err = startProcess(r.Config, r.port, server, start); err != nil {
			problem = err.Error()
		}
	}
	if problem != "" {
		r.log.Error("cannot start MinIO", "generation", start.Generation, "error", problem)
		r.state.Exit = &control.Exit{Generation: start.Generation, Status: "not started", Output: problem}
		r.health.clear()
		return
	}
	r.log.Info("started MinIO", "generation", start.Generation, "freeze", start.Freeze, "ahead", loadedAhead)
	r.state.Generation, r.state.Exit = start.Generation, nil
	redial, freezes := server.redial(r.timing.redial)
	r.startFreeze = startFreeze{wanted: start.Freeze && freezes, redial: redial}
	r.openPortFor(r.process)
	var err error
	if r.door, err = newDoor(r.process, r.port, start, r.timing); err != nil {
		r.log.Warn("clients reach MinIO before it has joined its peers", "error", err)
	}
	if r.startFreeze.wanted || start.Guard || r.door.holds {
		r.listening = r.process.whenListening()
	}
	r.health.guard(start.Guard)
	r.health.withdraw(0)
	go r.health.follow(r.process)
}

// stop returns once nothing runs. setReadiness is called when no health check
// can land any more, and before MinIO stops answering.
func (r *runner) stop(setReadiness func()) {
	p := r.process
	if p == nil {
		setReadiness()
		return
	}
	r.log.Info("stopping MinIO", "generation", p.generation)
	p.unwant()
	setReadiness()
	if r.unfreeze != nil || r.quiesce.begun() {
		// On SIGTERM it would answer the requests that have queued up, with its peers gone.
		p.signal(syscall.SIGKILL)
	} else {
		p.awaitIdle(r.timing.stopGrace)
		if p.handover != nil {
			// If this fails, a request in flight ends with MinIO.
			_ = p.handover.Cut(r.door.peers)
			p.handover.LetEnd()
		}
	}
	p.end(r.timing.kill)
	p.lastOutput()
	r.log.Info("stopped MinIO", "generation", p.generation, "status", p.outcome())
	r.forget()
}

func (r *runner) retire() {
	r.stop(r.health.clear)
	r.closePort()
}

func (r *runner) onExit() {
	p := r.process
	p.unwant()
	r.health.clear()
	r.state.Exit = &control.Exit{Generation: p.generation, Status: p.outcome(), Output: p.lastOutput()}
	r.log.Warn("MinIO exited", "generation", p.generation, "status", p.outcome())
	r.forget()
	// Nothing says that the next start fares better, and peers must not wait for a server that is down.
	r.closePort()
}

func (r *runner) forget() {
	r.endQuiesce()
	// Only clients that are held can wait for the next process. The others had better try another pod.
	r.portExpires = time.After(r.timing.maxGap)
	if !r.port.Holds() {
		r.closePort()
	}
	r.door.open()
	r.listening, r.startFreeze, r.unfreeze = nil, startFreeze{}, nil
	r.process, r.state.Generation = nil, ""
}

func (r *runner) onSignal(sig os.Signal) {
	p := r.process
	switch {
	case !supervisor.EndsContainer(sig):
		if p != nil {
			p.signal(sig)
		}
	case !r.state.Terminating:
		r.state.Terminating = true
		r.health.leave()
		// Commands go on meanwhile, so that the pod can still vote in a round.
		idle := make(chan struct{})
		r.idle = idle
		go func() {
			defer close(idle)
			if p != nil && p.served.Load() && sleep(p.wanted, r.timing.linger) {
				p.awaitIdle(r.timing.exitGrace)
			}
		}()
	}
}

func (r *runner) report() {
	if r.agent == nil {
		return
	}
	r.state.Frozen, r.state.Guarded, r.state.Preparing = r.startFreeze.awaitsRelease(), r.door.guarded, r.ahead.loaded != nil || r.health.withdrawn()
	r.state.Holds = r.process != nil && r.process.handover != nil
	line, err := control.EncodeLine(r.state)
	if err != nil {
		r.log.Error("cannot report to the agent", "error", err)
		return
	}
	// An agent that is gone learns the state when it comes back.
	_ = control.WriteLine(r.agent.conn, line)
}
