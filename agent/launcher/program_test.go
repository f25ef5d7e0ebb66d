package launcher

import (
	"bytes"
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// The launcher runs in other people's images, so it may depend on nothing.
func TestImportsOnlyTheStandardLibrary(t *testing.T) {
	const module = "lockstep.local/lockstep/"
	own := []string{"cmd/launcher", "agent/drives", "agent/footprint", "agent/launcher", "agent/launcher/control", "agent/launcher/local", "agent/launcher/port", "agent/supervisor", "internal/names"}
	for _, dir := range own {
		for _, path := range must(build.ImportDir("../../"+dir, 0)).Imports {
			host, _, _ := strings.Cut(path, "/")
			if (path == "C" || strings.Contains(host, ".")) && !slices.Contains(own, strings.TrimPrefix(path, module)) {
				t.Errorf("%s imports %s", dir, path)
			}
		}
	}
}

func TestInstall(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	path := filepath.Join(t.TempDir(), "launcher")
	for range 2 {
		if err := Install(path); err != nil {
			t.Fatal(err)
		}
	}
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o755 {
		t.Errorf("mode %o", mode)
	}
	if !bytes.Equal(must(os.ReadFile(path)), must(os.ReadFile(must(os.Executable())))) {
		t.Error("the copy differs")
	}
}

func TestAWrapperLeavesNoOrphan(t *testing.T) {
	output := must(os.Create(filepath.Join(t.TempDir(), "pid")))
	defer func() { _ = output.Close() }()
	if err := runToEnd(t.Context(), []string{"sh", "-c", "sleep 600 & echo $!"}, os.Environ(), output); err != nil {
		t.Fatal(err)
	}
	orphan := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(output.Name()))))))
	eventually(t, "the orphan is ended and reaped", func() bool { return reaped(orphan) })
}
