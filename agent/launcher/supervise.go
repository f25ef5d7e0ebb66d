package launcher

import (
	"log/slog"
	"os"

	"lockstep.local/lockstep/agent/supervisor"
)

// Signals returns the signals that Run acts on or passes on.
func Signals() <-chan os.Signal { return supervisor.Signals() }

// Supervise keeps a program running until SIGTERM.
//
// Deprecated: use supervisor.Run.
func Supervise(argv []string, signals <-chan os.Signal, log *slog.Logger) {
	supervisor.Run(argv, signals, log)
}
