package launcher

import (
	"errors"
	"os"
	"syscall"
	"time"

	"lockstep.local/lockstep/agent/launcher/port"
)

// whyNoHandover is "" if MinIO binds its port in the way that package port expects.
func whyNoHandover(server binary, env environment) string {
	switch _, meshes := server.redial(0); {
	case !meshes:
		return "this MinIO is older than December 2023"
	case env["MINIO_INTERFACE"] != "":
		return "MINIO_INTERFACE binds MinIO to one device"
	}
	return ""
}

// fork starts the process so that it gets the launcher's sockets or, failing that, plainly.
func (p *process) fork(kept *port.Port, env environment, stdin, stdout, stderr *os.File) (err error) {
	plainly := func() (pid int, err error) {
		if p.child, err = spawn(p.argv[0], p.argv, env.entries(), stdin, stdout, stderr); err != nil {
			return 0, err
		}
		return p.pid, nil
	}
	if p.fallback == "" {
		p.handover, err = kept.Start(plainly)
		refused, ok := errors.AsType[port.Refused](err)
		if !ok {
			return err
		}
		p.fallback = refused.Error()
		if p.child != nil {
			p.signal(syscall.SIGKILL)
			<-p.done
		}
	}
	_, err = plainly()
	return err
}

// openPortFor readies the port for a process that has not come to try it yet.
func (r *runner) openPortFor(p *process) {
	r.state.KeptPort, r.portExpires = r.port.IsOpen(), nil
	if p.handover != nil {
		if err := r.port.Open(); err != nil {
			p.handover, p.fallback = nil, err.Error()
		}
	}
	if p.handover == nil {
		r.port.Close()
		r.state.KeptPort = false
		r.log.Warn("the port closes during a restart", "because", p.fallback)
	}
	r.state.Fallback = p.fallback
}

// openPortAhead lets the first dials of its peers wait for a server that is about to join.
func (r *runner) openPortAhead() {
	next := r.ahead.process
	if r.process == nil && next != nil && next.handover != nil && !r.port.IsOpen() && r.port.Open() == nil {
		r.portExpires = time.After(r.timing.maxAhead)
	}
}

func (r *runner) closePort() {
	r.port.Close()
	r.portExpires = nil
}

// admitHeld lets clients in once nothing has a reason to hold them.
func (r *runner) admitHeld() {
	if r.process != nil && !r.door.holds && !r.quiesce.begun() {
		if err := r.port.Admit(r.timing.slowHold, r.timing.maxWait); err != nil {
			r.log.Warn("could not reset the clients that have waited too long", "error", err)
		}
	}
}
