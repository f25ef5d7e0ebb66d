package safety

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the manual's page of safety checks")

const (
	manualPath = "../../docs/reference/safety-checks.md"
	manualHead = `# Safety checks

Lockstep disturbs a tenant only once each check of that disruption has passed, in the order given here. The message of the
` + "`Ready` or `EvictionsHeld`" + ` condition says what holds it back. A check that cannot get its answer waits. One that refuses
makes the tenant ` + "`Stalled`" + `, and is asked again by itself. Each check is explained where it first appears.

This page is generated from ` + "`operator/safety` by `make generate`" + `.
`
)

func TestReferenceIsCurrent(t *testing.T) {
	page, explained := manualHead, map[string]bool{}
	for _, d := range Table {
		var names, meanings []string
		for _, check := range d.Checks {
			names = append(names, "`"+check.Name+"`")
			meaning := fmt.Sprintf("- `%s`: %s.\n", check.Name, check.Requires)
			if !explained[meaning] {
				explained[meaning], meanings = true, append(meanings, meaning)
			}
		}
		page += "\n## " + d.Title + "\n"
		if len(meanings) < len(names) {
			page += "\nThe checks are " + strings.Join(names, ", ") + ".\n"
		}
		if meanings != nil {
			page += "\n" + strings.Join(meanings, "")
		}
	}
	if *update {
		if err := os.WriteFile(manualPath, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(manualPath)
	if diff := cmp.Diff(string(stored), page); err != nil || diff != "" {
		t.Errorf("run: go test ./operator/safety -run Reference -update\n%v\n%s", err, diff)
	}
}
