package launcher

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"syscall"
	"time"
	"unsafe"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/port"
)

const (
	envFileVariable = "MINIO_CONFIG_ENV_FILE"
	loadPoll        = 10 * time.Millisecond
)

// withheld are the variables that a process started ahead gets only through its
// pipe. All but the first can name drives, so even a server that ignored the
// pipe, or found it closed, would know of none and exit.
var withheld = []string{envFileVariable, "MINIO_ARGS", "MINIO_VOLUMES", "MINIO_ENDPOINTS"}

// ahead is a MinIO that loads while the one before still serves. MinIO reads its
// env file before its certificates, its port and its drives, and this one's is a
// pipe that stays open until OpStart.
//
// The zero value is no process, and its channels never fire.
type ahead struct {
	start   control.Start
	process *process
	pipe    *os.File
	// loaded fires once the process waits at the pipe or has ended, and is nil from then on.
	loaded <-chan struct{}
	// expired keeps a change that waits from costing memory for long.
	expired <-chan time.Time
}

func startAhead(cfg Config, kept *port.Port, server binary, start control.Start) (ahead, error) {
	if !hasRoomForAnother(cfg.cgroupDir) {
		return ahead{}, errors.New("the container is near its memory limit")
	}
	input, pipe, err := os.Pipe()
	if err != nil {
		return ahead{}, err
	}
	defer func() { _ = input.Close() }()
	p := newProcess(cfg, server, start)
	env := maps.Clone(p.env)
	for _, name := range withheld {
		delete(env, name)
	}
	env[envFileVariable] = "/proc/self/fd/0"
	// MinIO skips an empty line. That it has taken it shows how far it has come.
	if _, err = pipe.WriteString("\n"); err == nil {
		err = p.spawn(cfg, kept, env, input)
	}
	if err != nil {
		return ahead{}, errors.Join(err, pipe.Close())
	}
	loaded := make(chan struct{})
	go func() {
		defer close(loaded)
		for !p.ended() && hasUnread(pipe) {
			time.Sleep(loadPoll)
		}
	}()
	return ahead{start: start, process: p, pipe: pipe, loaded: loaded, expired: time.After(cfg.timing.maxAhead)}, nil
}

func hasUnread(pipe *os.File) bool {
	var unread int32
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, fd, syscall.TIOCINQ, uintptr(unsafe.Pointer(&unread)))
		})
	}
	return unread > 0
}

// take lets the process go on if it is the one that start asks for. Otherwise
// it discards it and returns nil.
func (a *ahead) take(start control.Start) *process {
	start.Freeze, start.Guard, start.Peers = false, false, nil
	p, pipe := a.process, a.pipe
	if p == nil || p.ended() || !reflect.DeepEqual(a.start, start) {
		a.discard()
		return nil
	}
	file, err := os.ReadFile(p.env[envFileVariable])
	if err != nil {
		a.discard()
		return nil
	}
	// This makes its variables those of a plain start, which peers compare.
	var text bytes.Buffer
	for _, name := range withheld {
		if value, set := p.env[name]; set {
			fmt.Fprintf(&text, "%s=\"%s\"\n", name, value)
		}
	}
	text.Write(file)
	go func() {
		_, _ = text.WriteTo(pipe) // fails only if the process has ended, which is reported
		_ = pipe.Close()
	}()
	*a = ahead{}
	return p
}

func (a *ahead) discard() {
	if a.process != nil {
		a.process.unwant()
		a.process.signal(syscall.SIGKILL)
		<-a.process.done
		_ = a.pipe.Close()
	}
	*a = ahead{}
}
