package safety

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the manual's page of safety checks")

const (
	manualPath = "../../docs/reference/safety-checks.md"
	manualHead = `# Safety checks

Lockstep disturbs a tenant only once each check of that disruption has passed, in the order given here. The message of the
` + "`Ready` or `EvictionsHeld`" + ` condition says what holds it back. A check that cannot get its answer waits. One that refuses
makes the tenant ` + "`Stalled`" + `, and is asked again by itself.

This page is generated from ` + "`operator/safety` by `make generate`" + `.
`
)

func TestReferenceIsCurrent(t *testing.T) {
	page := manualHead
	for _, d := range Table {
		page += "\n## " + d.Title + "\n\n| Check | Requires |\n|---|---|\n"
		for _, check := range d.Checks {
			page += fmt.Sprintf("| `%s` | %s |\n", check.Name, check.Requires)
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
