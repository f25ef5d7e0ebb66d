package supervisor

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// program writes its process ID, and then each signal that it gets, to the file $0.
const program = `trap 'echo USR1 >"$0"' USR1; trap 'echo TERM >"$0"; exit' TERM; echo $$ >"$0"; while :; do sleep 0.01; done`

func TestRunRestartsUntilTerminated(t *testing.T) {
	file := filepath.Join(t.TempDir(), "said")
	last := ""
	next := func() string {
		t.Helper()
		for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
			text, _ := os.ReadFile(file)
			if said := strings.TrimSpace(string(text)); said != "" && said != last {
				last = said
				return said
			}
		}
		t.Fatalf("the program said nothing after %q", last)
		return ""
	}
	nextPID := func() int {
		t.Helper()
		pid, err := strconv.Atoi(next())
		if err != nil {
			t.Fatal(err)
		}
		return pid
	}
	signals, ended := make(chan os.Signal), make(chan struct{})
	go func() {
		defer close(ended)
		Run([]string{"/bin/sh", "-c", program, file}, signals, func(string) {})
	}()
	_ = syscall.Kill(nextPID(), syscall.SIGKILL)
	second := nextPID()
	if signals <- syscall.SIGUSR1; next() != "USR1" {
		t.Errorf("it got %s for SIGUSR1", last)
	}
	if signals <- syscall.SIGTERM; next() != "TERM" {
		t.Errorf("it got %s for SIGTERM", last)
	}
	if <-ended; syscall.Kill(second, 0) == nil {
		t.Error("the program outlived its supervisor")
	}
}
