package launcher

import (
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lockstep.local/lockstep/agent/launcher/port"
)

func TestTheRealListenerIsKnownWithoutItsAnswer(t *testing.T) {
	for _, shared := range []int{0, 1} {
		config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
			return conn.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, unix.SO_REUSEPORT, shared) })
		}}
		listener := must(config.Listen(t.Context(), "tcp", port.EveryAddress(0)))
		number := listener.Addr().(*net.TCPAddr).Port
		if sharesPort(number) != (shared == 1) || (shared == 1 && !listens(t.Context(), number, never)) {
			t.Errorf("a listener with SO_REUSEPORT=%d is taken for the other kind", shared)
		}
		_ = listener.Close()
	}
}

func TestTheWaitFollowsTheRelease(t *testing.T) {
	for version, want := range map[string]time.Duration{
		"RELEASE.2025-01-20T14-49-07Z":     2 * time.Second,
		"RELEASE.2024-02-09T21-25-16Z":     2 * time.Second,
		"RELEASE.2024-02-06T21-36-22Z":     4 * time.Second,
		"DEVELOPMENT.2023-12-02T10-51-33Z": 4 * time.Second,
		"RELEASE.2023-08-23T10-07-06Z":     0,
		"DEVELOPMENT.GOGET":                2 * time.Second,
	} {
		dir := t.TempDir()
		path, output := filepath.Join(dir, "minio"), must(os.Create(filepath.Join(dir, "output")))
		if err := os.WriteFile(path, []byte("#!/bin/sh\necho minio version "+version), 0o700); err != nil {
			t.Fatal(err)
		}
		if wait, holds := must(findBinary(t.Context(), []string{path}, output)).redial(2 * time.Second); wait != want || holds != (want > 0) {
			t.Errorf("%s: holds: %t, for %v", version, holds, wait)
		}
		_ = output.Close()
	}
}
