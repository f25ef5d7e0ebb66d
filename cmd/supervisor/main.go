// Command supervisor is the first process of the agent's container.
package main

import (
	"log/slog"
	"os"
	"runtime"

	"lockstep.local/lockstep/agent/supervisor"
)

func main() {
	runtime.GOMAXPROCS(1)
	log := slog.New(slog.NewTextHandler(os.Stderr, nil)).With("from", "supervisor")
	if len(os.Args) < 2 {
		log.Error("usage: supervisor PROGRAM [ARG...]")
		os.Exit(1)
	}
	supervisor.Run(os.Args[1:], supervisor.Signals(), log)
}
