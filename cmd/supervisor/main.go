// Command supervisor is the first process of the agent's container. It is a program of its own
// so that it maps none of the pages of client-go, Prometheus and net/http.
package main

import (
	"os"
	"runtime"
	"strconv"
	"time"

	"lockstep.local/lockstep/agent/supervisor"
)

func main() {
	runtime.GOMAXPROCS(1)
	if len(os.Args) < 2 {
		complain("usage: supervisor PROGRAM [ARG...]")
		os.Exit(1)
	}
	supervisor.Run(os.Args[1:], supervisor.Signals(), complain)
}

// complain writes a line in the form of the agent's, among which it stands.
func complain(message string) {
	_, _ = os.Stderr.WriteString("time=" + time.Now().Format(time.RFC3339Nano) + " level=ERROR msg=" + strconv.Quote(message) + " from=supervisor\n")
}
