//go:build integration

package lab

import (
	"fmt"
	"strings"
	"testing"
)

// FilterNode applies nftables rules to all that pods send or are sent, until
// heal is called or the test ends. Unlike Filter it needs no container to run.
func FilterNode(t testing.TB, rules ...string) (heal func()) {
	t.Helper()
	table := fmt.Sprint("inet lab", filters.Add(1))
	script := "table " + table + " {\n"
	for _, hook := range []string{"input", "forward", "output"} {
		script += fmt.Sprintf("chain %s {\ntype filter hook %[1]s priority 0\n%s\n}\n", hook, strings.Join(rules, "\n"))
	}
	_, err := Command(script+"}\n", "nft", "-f", "-")
	Must(t, err)
	return undo(t, func() { Run(t, "nft", "delete table "+table) })
}
