// Command kubectl-lockstep is the kubectl plugin.
package main

import (
	"os"

	"lockstep.local/lockstep/plugin"
)

func main() {
	if plugin.NewCommand().Execute() != nil {
		os.Exit(1)
	}
}
