package launcher

import (
	"context"
	endian "encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
	"unsafe"
)

const (
	readHealthPath  = "/minio/health/cluster/read"
	writeHealthPath = "/minio/health/cluster"
	holdPoll        = 25 * time.Millisecond

	soAttachReusePortFilter, soDetachReusePortFilter = 51, 68
	// networkHeader is SKF_NET_OFF: added to an offset, it addresses the IP header.
	networkHeader = 0xfff00000
)

// connectionHold makes clients wait for a MinIO that listens but is not fit to answer. It is
// a second listener on MinIO's port, which gets all but the peers' connections.
// Its queue is full, so the kernel ignores them, and a client's TCP tries again
// by itself. That takes no privilege. It cannot open any sooner, because MinIO
// exits if its port is in use when it starts.
//
// The zero value is closed.
type connectionHold struct{ listener *net.TCPListener }

// holdConnections must follow MinIO's own listen, since the kernel numbers the two in that order.
func holdConnections(port int, peers []netip.Addr) (connectionHold, error) {
	config := net.ListenConfig{Control: sharePort}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", fmt.Sprint(":", port))
	if err != nil {
		return connectionHold{}, err
	}
	l := connectionHold{listener.(*net.TCPListener)}
	if err = l.steer(peers); err == nil {
		err = l.fill(port)
	}
	if err != nil {
		l.close()
	}
	return l, err
}

func (l connectionHold) steer(peers []netip.Addr) error {
	return l.control(func(fd int) error { return attach(fd, chooseListener(peers)) })
}

// fill leaves more connections in the queue than it then allows.
func (l connectionHold) fill(port int) error {
	const backlog = 1
	client := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 1, 0)}, Timeout: time.Second}
	for range backlog + 1 {
		conn, err := client.Dial("tcp", everyAddress(port))
		if err != nil {
			return err
		}
		_ = conn.Close()
	}
	return l.control(func(fd int) error { return syscall.Listen(fd, backlog) })
}

func sharePort(_, _ string, raw syscall.RawConn) error {
	return onSocket(raw, func(fd int) error { return syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, soReusePort, 1) })
}

func (l *connectionHold) close() {
	if l.listener != nil {
		// Where the kernel cannot, the program stays and finds only MinIO to choose.
		_ = l.control(func(fd int) error { return syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, soDetachReusePortFilter, 0) })
		_ = l.listener.Close()
	}
	*l = connectionHold{}
}

// chooseListener is a classic BPF program. It goes by the last four bytes of the
// source address: a client that shares them with a peer is merely not held.
func chooseListener(peers []netip.Addr) []syscall.SockFilter {
	const (
		loadByte, loadWord = syscall.BPF_LD | syscall.BPF_B | syscall.BPF_ABS, syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS
		shift, ifEqual     = syscall.BPF_ALU | syscall.BPF_RSH, syscall.BPF_JMP | syscall.BPF_JEQ
		minio, held        = 0, 1
	)
	program := []syscall.SockFilter{
		{Code: loadByte, K: networkHeader}, {Code: shift, K: 4}, {Code: ifEqual, K: 4, Jf: 2},
		{Code: loadWord, K: networkHeader + 12}, {Code: syscall.BPF_JMP | syscall.BPF_JA, K: 1},
		{Code: loadWord, K: networkHeader + 20},
	}
	pass := func(value uint32) {
		program = append(program, syscall.SockFilter{Code: ifEqual, K: value, Jf: 1}, syscall.SockFilter{Code: syscall.BPF_RET, K: minio})
	}
	for _, peer := range append([]netip.Addr{netip.IPv6Loopback()}, peers...) {
		address := peer.As16()
		pass(endian.BigEndian.Uint32(address[12:]))
	}
	// A mesh proxy in the pod brings peers' connections from 127.0.0.0/24.
	program = append(program, syscall.SockFilter{Code: shift, K: 8})
	pass(127 << 16)
	return append(program, syscall.SockFilter{Code: syscall.BPF_RET, K: held})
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

func attach(fd int, program []syscall.SockFilter) error {
	value := syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	_, _, errno := syscall.Syscall6(syscall.SYS_SETSOCKOPT, uintptr(fd), syscall.SOL_SOCKET, soAttachReusePortFilter, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
	if errno != 0 {
		return fmt.Errorf("steer connections between listeners: %w", errno)
	}
	return nil
}
