package port

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"syscall"
	"unsafe"
)

const (
	soReusePort, soAttachReusePortFilter, soDetachReusePortFilter = 15, 51, 68
	// networkHeader is SKF_NET_OFF: added to an offset, it addresses the IP header.
	networkHeader = 0xfff00000

	// A steering program returns the number of a listener.
	first, second = 0, 1

	loadByte, loadWord = syscall.BPF_LD | syscall.BPF_B | syscall.BPF_ABS, syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS
	shift, ifEqual     = syscall.BPF_ALU | syscall.BPF_RSH, syscall.BPF_JMP | syscall.BPF_JEQ
)

// outsider is an address of the pod itself whose connections are steered as a client's are.
var outsider = netip.AddrFrom4([4]byte{127, 0, 1, 0})

var everyone = []syscall.SockFilter{{Code: syscall.BPF_RET, K: first}}

// Share lets a socket bind a port on which MinIO listens, or will.
func Share(fd int) error {
	return errors.Join(
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, soReusePort, 1),
	)
}

// Steer sends the connections of the peers and of the pod itself to the first listener on the port
// of fd, and all others to the second. It goes by the last four bytes of the source address, so a
// client that shares those with a peer is merely not held.
func Steer(fd int, peers []netip.Addr) error {
	program := []syscall.SockFilter{
		{Code: loadByte, K: networkHeader}, {Code: shift, K: 4}, {Code: ifEqual, K: 4, Jf: 2},
		{Code: loadWord, K: networkHeader + 12}, {Code: syscall.BPF_JMP | syscall.BPF_JA, K: 4},
		// The IPv6 loopback address is told by its first four bytes, since those of nodes and gateways often end in ::1 too.
		{Code: loadWord, K: networkHeader + 8}, {Code: ifEqual, K: 0, Jf: 1}, {Code: syscall.BPF_RET, K: first},
		{Code: loadWord, K: networkHeader + 20},
	}
	pass := func(value uint32) {
		program = append(program, syscall.SockFilter{Code: ifEqual, K: value, Jf: 1}, syscall.SockFilter{Code: syscall.BPF_RET, K: first})
	}
	for _, peer := range peers {
		address := peer.As16()
		pass(binary.BigEndian.Uint32(address[12:]))
	}
	// A mesh proxy in the pod brings peers' connections from 127.0.0.0/24.
	program = append(program, syscall.SockFilter{Code: shift, K: 8})
	pass(127 << 16)
	return attach(fd, append(program, syscall.SockFilter{Code: syscall.BPF_RET, K: second}))
}

// StopSteering undoes Steer. Where the kernel cannot, the program stays and finds only the first listener to choose.
func StopSteering(fd int) error {
	return syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, soDetachReusePortFilter, 0)
}

func attach(fd int, program []syscall.SockFilter) error {
	value := syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	_, _, errno := syscall.Syscall6(syscall.SYS_SETSOCKOPT, uintptr(fd), syscall.SOL_SOCKET, soAttachReusePortFilter, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
	if errno != 0 {
		return fmt.Errorf("steer connections between listeners: %w", errno)
	}
	return nil
}
