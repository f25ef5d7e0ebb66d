package launcher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"lockstep.local/lockstep/agent/launcher/port"
)

// connectionHold makes clients wait for a MinIO that has bound its port itself, and is not fit to
// answer. It is a second listener on that port, which gets all but the peers' connections.
// Its queue is full, so the kernel ignores them, and a client's TCP tries again
// by itself. It cannot open any sooner, because such a MinIO exits if its port is in use when it starts.
//
// The zero value is closed.
type connectionHold struct{ listener *net.TCPListener }

// holdConnections must follow MinIO's own listen, since the kernel numbers the two in that order.
func holdConnections(number int, peers []netip.Addr) (connectionHold, error) {
	config := net.ListenConfig{Control: sharePort}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", fmt.Sprint(":", number))
	if err != nil {
		return connectionHold{}, err
	}
	l := connectionHold{listener.(*net.TCPListener)}
	if err = l.steer(peers); err == nil {
		err = l.fill(number)
	}
	if err != nil {
		l.close()
	}
	return l, err
}

func (l connectionHold) steer(peers []netip.Addr) error {
	return l.control(func(fd int) error { return port.Steer(fd, peers) })
}

// fill leaves more connections in the queue than it then allows.
func (l connectionHold) fill(number int) error {
	const backlog = 1
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for range backlog + 1 {
		if err := port.Knock(ctx, number); err != nil {
			return err
		}
	}
	return l.control(func(fd int) error { return syscall.Listen(fd, backlog) })
}

func sharePort(_, _ string, raw syscall.RawConn) error { return onSocket(raw, port.Share) }

func (l *connectionHold) close() {
	if l.listener != nil {
		_ = l.control(port.StopSteering)
		_ = l.listener.Close()
	}
	*l = connectionHold{}
}

func (l connectionHold) control(do func(fd int) error) error {
	raw, err := l.listener.SyscallConn()
	if err != nil {
		return err
	}
	return onSocket(raw, do)
}

func onSocket(raw syscall.RawConn, do func(fd int) error) (err error) {
	failed := raw.Control(func(fd uintptr) { err = do(int(fd)) })
	return errors.Join(failed, err)
}
