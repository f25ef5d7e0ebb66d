package launcher

import (
	"log/slog"
	"os"
	"time"
)

const (
	firstRestartDelay = 100 * time.Millisecond
	lastRestartDelay  = 2 * time.Second
	// steadyRun is how long a program must last to earn the first delay again.
	steadyRun      = 10 * time.Second
	supervisedStop = 10 * time.Second
)

// Supervise keeps a program running until SIGTERM. A sidecar that exits makes
// its whole pod unready, so a crash of the agent must not end its container.
func Supervise(argv []string, signals <-chan os.Signal, log *slog.Logger) {
	delay := firstRestartDelay
	for {
		began := time.Now()
		if program, err := spawn(argv[0], argv, os.Environ(), nil, os.Stdout, os.Stderr); err != nil {
			log.Error("cannot start the program", "error", err)
		} else if watch(program, signals) {
			log.Warn("the program ended, and will be started again", "program", argv[0], "status", program.outcome())
		} else {
			return
		}
		if time.Since(began) > steadyRun {
			delay = firstRestartDelay
		}
		select {
		case <-time.After(delay):
		case sig := <-signals:
			if endsContainer(sig) {
				return
			}
		}
		delay = min(2*delay, lastRestartDelay)
	}
}

// watch passes on signals until the program ends, and reports whether it did so unasked.
func watch(program *child, signals <-chan os.Signal) (unasked bool) {
	for {
		select {
		case <-program.done:
			return true
		case sig := <-signals:
			if endsContainer(sig) {
				program.end(supervisedStop)
				return false
			}
			program.signal(sig)
		}
	}
}
