// Command kubectl-lockstep is the kubectl plugin. Linked to the name
// kubectl_complete-lockstep, it completes its arguments for kubectl.
package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"lockstep.local/lockstep/operator/plugin"
)

func main() {
	cmd := plugin.NewCommand()
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		cmd.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	os.Exit(plugin.ExitCode(cmd.Execute()))
}
