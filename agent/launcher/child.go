package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// child is a process in a group of its own. PID 1 must wait for any process,
// which would steal the status from os/exec, so every child is made here.
type child struct {
	pid int
	// done is closed once the process is reaped and status is set.
	done   chan struct{}
	status syscall.WaitStatus
}

// children is global because wait4 is. Its lock keeps a PID from being reaped
// before it is listed, or signalled after it is free for reuse.
var children struct {
	sync.Mutex
	reaping sync.Once
	byPID   map[int]*child
}

// spawn starts the program at path. stdin may be nil.
func spawn(path string, argv, env []string, stdin, stdout, stderr *os.File) (*child, error) {
	children.reaping.Do(startReaping)
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer func() { _ = null.Close() }()

	children.Lock()
	defer children.Unlock()
	pid, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{cmp.Or(stdin, null).Fd(), stdout.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", path, err)
	}
	c := &child{pid: pid, done: make(chan struct{})}
	children.byPID[pid] = c
	return c, nil
}

func startReaping() {
	children.byPID = map[int]*child{}
	// With shareProcessNamespace we are not PID 1, and must ask for orphans.
	const setChildSubreaper = 36
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0)
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			reapAll()
		}
	}()
}

func reapAll() {
	children.Lock()
	defer children.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if c := children.byPID[pid]; c != nil {
			// The program may be a wrapper, whose server must not outlive it.
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			delete(children.byPID, pid)
			c.status = status
			close(c.done)
		}
	}
}

func (c *child) signal(sig os.Signal) {
	children.Lock()
	defer children.Unlock()
	if number, ok := sig.(syscall.Signal); ok && children.byPID[c.pid] == c {
		_ = syscall.Kill(-c.pid, number)
	}
}

// end asks the process to exit, kills it after grace, and returns once it is
// reaped. For one that hangs in the kernel that is never, and rightly so: it
// may yet write to a drive.
func (c *child) end(grace time.Duration) {
	c.signal(syscall.SIGTERM)
	c.signal(syscall.SIGCONT)
	select {
	case <-c.done:
	case <-time.After(grace):
		c.signal(syscall.SIGKILL)
		<-c.done
	}
}

func (c *child) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// outcome describes the end of a child that is done.
func (c *child) outcome() string {
	if c.status.Signaled() {
		return "signal: " + c.status.Signal().String()
	}
	return fmt.Sprint("exit status ", c.status.ExitStatus())
}

// wait returns nil if the process succeeds, and kills it on cancel.
func (c *child) wait(cancel <-chan struct{}) error {
	select {
	case <-c.done:
	case <-cancel:
		c.signal(syscall.SIGKILL)
		return errors.New("it did not finish in time")
	}
	if c.status != 0 {
		return errors.New(c.outcome())
	}
	return nil
}
