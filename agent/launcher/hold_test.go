package launcher

import (
	"net"
	"syscall"
	"testing"
)

func TestTheRealListenerIsKnownWithoutItsAnswer(t *testing.T) {
	for _, shared := range []int{0, 1} {
		config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
			return conn.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, soReusePort, shared) })
		}}
		listener := must(config.Listen(t.Context(), "tcp", everyAddress(0)))
		port := listener.Addr().(*net.TCPAddr).Port
		if sharesPort(port) != (shared == 1) || (shared == 1 && !listens(t.Context(), port, never)) {
			t.Errorf("a listener with SO_REUSEPORT=%d is taken for the other kind", shared)
		}
		_ = listener.Close()
	}
}
