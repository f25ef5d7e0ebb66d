// Command launcher is the first process of each container of a MinIO pod.
package main

import (
	"errors"
	"log/slog"
	"os"
	"runtime"
	"syscall"

	"lockstep.local/lockstep/agent/footprint"
	"lockstep.local/lockstep/agent/launcher"
	"lockstep.local/lockstep/agent/supervisor"
	"lockstep.local/lockstep/internal/names"
)

func main() {
	footprint.Keep()
	// MinIO's accept waits for the launcher, so it must not queue behind a walk of the drives.
	runtime.GOMAXPROCS(2)
	log := slog.New(slog.NewTextHandler(os.Stderr, nil)).With("from", "launcher")
	if err := run(os.Args[1:], log); err != nil {
		log.Error(err.Error())
		os.Exit(1)
	}
}

func run(args []string, log *slog.Logger) error {
	switch {
	case len(args) == 1 && args[0] == "install":
		return launcher.Install(names.InstalledLauncher)
	case len(args) > 1 && args[0] == "supervise":
		// Pod templates name this program. That one has a third of its size, and stays in memory.
		return syscall.Exec(names.SupervisorBinary, append([]string{names.SupervisorBinary}, args[1:]...), os.Environ())
	case len(args) == 2 && args[0] == "export":
		return launcher.ExportServer(args[1])
	case len(args) == 2 && args[0] == "release":
		return launcher.ReportRelease(args[1])
	case len(args) == 1 && args[0] == "run":
		config, err := launcher.ForPod(os.Getenv(names.EnvLauncher), log)
		if err != nil {
			return err
		}
		return launcher.Run(config, supervisor.Signals())
	}
	return errors.New("usage: launcher install | run | export IMAGE | release IMAGE | supervise PROGRAM [ARG...]")
}
