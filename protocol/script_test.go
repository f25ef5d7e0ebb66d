package protocol_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lockstep.local/lockstep/protocol/sim"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata/scripts")

func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/scripts/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			golden, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got, err := sim.Script(string(golden))
			switch {
			case err != nil:
				t.Fatalf("%v\n%s", err, got)
			case *update:
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			case got != string(golden):
				t.Errorf("%s\nIf that is meant, run with -update and read the diff.", firstDifference(string(golden), got))
			}
		})
	}
}

func firstDifference(want, got string) string {
	wantLines, gotLines := strings.Split(want+"(end)", "\n"), strings.Split(got+"(end)", "\n")
	i := 0
	for wantLines[i] == gotLines[i] {
		i++
	}
	return "want: " + wantLines[i] + "\n got: " + gotLines[i]
}
