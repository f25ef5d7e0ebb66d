package launcher

import (
	"bytes"
	"go/build"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// The launcher runs in other people's images, so it may depend on nothing.
func TestImportsOnlyTheStandardLibrary(t *testing.T) {
	const module = "lockstep.local/lockstep/"
	for _, dir := range []string{".", "../../cmd/launcher", "../../internal/names"} {
		for _, path := range must(build.ImportDir(dir, 0)).Imports {
			host, _, _ := strings.Cut(path, "/")
			if (path == "C" || strings.Contains(host, ".")) && path != module+"internal/names" && path != module+"agent/launcher" {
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

func TestSuperviseRestartsUntilTerminated(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(standInDir, dir)
	signals, ended := make(chan os.Signal), make(chan struct{})
	go func() {
		defer close(ended)
		Supervise([]string{must(os.Executable()), "server"}, signals, slog.New(slog.DiscardHandler))
	}()
	pid := awaitReport(t, dir).PID
	_ = syscall.Kill(pid, syscall.SIGKILL)
	eventually(t, "a second run", func() bool { return awaitReport(t, dir).PID != pid })
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGTERM} {
		signals <- sig
		eventually(t, "the program gets "+sig.String(), func() bool {
			_, err := os.Stat(filepath.Join(dir, sig.String()))
			return err == nil
		})
	}
	if <-ended; !reaped(awaitReport(t, dir).PID) {
		t.Error("the program outlived its supervisor")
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
