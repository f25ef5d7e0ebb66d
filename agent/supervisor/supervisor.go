// Package supervisor keeps the agent running. A sidecar that exits makes its
// whole pod unready, so a crash of the agent must not end its container.
package supervisor

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	firstRestartDelay = 100 * time.Millisecond
	lastRestartDelay  = 2 * time.Second
	// steadyRun is how long a program must last to earn the first delay again.
	steadyRun      = 10 * time.Second
	supervisedStop = 10 * time.Second
)

// Signals returns the signals that a container's first process acts on or passes on.
func Signals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	return signals
}

// EndsContainer tells the signals to act on from those to pass on.
func EndsContainer(sig os.Signal) bool { return sig == syscall.SIGTERM || sig == syscall.SIGINT }

// Run keeps a program running until SIGTERM. It takes no logger, which would make the supervisor half as large again.
func Run(argv []string, signals <-chan os.Signal, complain func(string)) {
	delay := firstRestartDelay
	for {
		began := time.Now()
		program, err := os.StartProcess(argv[0], argv, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
		if err != nil {
			complain("cannot start the program: " + err.Error())
		} else if status, unasked := watch(program, signals); unasked {
			complain(argv[0] + " ended (" + status.String() + "), and will be started again")
		} else {
			return
		}
		if time.Since(began) > steadyRun {
			delay = firstRestartDelay
		}
		select {
		case <-time.After(delay):
		case sig := <-signals:
			if EndsContainer(sig) {
				return
			}
		}
		delay = min(2*delay, lastRestartDelay)
	}
}

// watch passes on signals until the program ends, and reports whether it did so unasked.
func watch(program *os.Process, signals <-chan os.Signal) (status *os.ProcessState, unasked bool) {
	ended := make(chan *os.ProcessState, 1)
	go func() {
		status, _ := program.Wait()
		ended <- status
	}()
	var deadline <-chan time.Time
	for {
		// A signal fails only for a program that has just ended.
		select {
		case status := <-ended:
			return status, deadline == nil
		case <-deadline:
			_ = program.Kill()
		case sig := <-signals:
			_ = program.Signal(sig)
			if EndsContainer(sig) && deadline == nil {
				_ = program.Signal(syscall.SIGCONT)
				deadline = time.After(supervisedStop)
			}
		}
	}
}
