package gate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// quiet, plus a round trip, is how long a client must have sent nothing after a
// response. One that sends back to back has its next request under way by then.
const quiet = 10 * time.Millisecond

// From linux/inet_diag.h and linux/tcp.h.
const (
	diagInfo  = 2
	openState = 1<<unix.BPF_TCP_ESTABLISHED | 1<<unix.BPF_TCP_SYN_RECV
)

type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

type diagRequest struct {
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              socketID
}

type diagMessage struct {
	Family, State, _, _       uint8
	ID                        socketID
	_, Unread, Unacknowledged uint32
	_, _                      uint32
}

// tcpInfo is the head of struct tcp_info.
type tcpInfo struct {
	_                  [11]uint32
	MillisSinceSent, _ uint32
	MillisSinceHeard   uint32
	_                  [3]uint32
	RoundTripMicros    uint32
}

type connection struct {
	diagMessage
	tcpInfo
}

// Clients counts the open connections of clients.
func (g Gate) Clients() (int, error) {
	return g.countClients(func(*netlink.Conn, connection) (bool, error) { return true, nil })
}

// EndIdle resets the clients' connections that stand between two requests, and
// counts the others. The socket does not show whether a response is whole, so
// call it only while the server has no request in flight.
func (g Gate) EndIdle() (left int, err error) {
	return g.countClients(func(kernel *netlink.Conn, c connection) (bool, error) {
		if !c.idle() {
			return true, nil
		}
		_, err := ask(kernel, unix.SOCK_DESTROY, netlink.Acknowledge, diagRequest{Family: c.Family, ID: c.ID})
		if errors.Is(err, unix.ENOENT) {
			return false, nil
		}
		return false, err
	})
}

// idle says that the server spoke last, a while ago, and that all of it arrived.
func (c connection) idle() bool {
	silence := time.Duration(c.MillisSinceSent) * time.Millisecond
	return c.State == unix.BPF_TCP_ESTABLISHED && c.Unread == 0 && c.Unacknowledged == 0 &&
		c.MillisSinceSent <= c.MillisSinceHeard && silence >= quiet+time.Duration(c.RoundTripMicros)*time.Microsecond
}

func (g Gate) countClients(counts func(*netlink.Conn, connection) (bool, error)) (n int, err error) {
	kernel, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	if err != nil {
		return 0, fmt.Errorf("ask for the pod's connections: %w", err)
	}
	defer func() { _ = kernel.Close() }()
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		request := diagRequest{Family: family, Extensions: 1 << (diagInfo - 1), States: openState}
		binary.BigEndian.PutUint16(request.ID.LocalPort[:], g.Port)
		answers, err := ask(kernel, unix.SOCK_DIAG_BY_FAMILY, netlink.Dump, request)
		if err != nil {
			return 0, fmt.Errorf("list the pod's connections: %w", err)
		}
		for _, answer := range answers {
			c, err := decodeConnection(answer.Data)
			counted := false
			if err == nil && g.isClient(c) {
				counted, err = counts(kernel, c)
			}
			if err != nil {
				return 0, fmt.Errorf("end a client's connection: %w", err)
			}
			if counted {
				n++
			}
		}
	}
	return n, nil
}

func (g Gate) isClient(c connection) bool {
	remote := netip.AddrFrom16(c.ID.Remote).Unmap()
	if c.Family == unix.AF_INET {
		remote = netip.AddrFrom4([4]byte(c.ID.Remote[:]))
	}
	return !remote.IsLoopback() && c.ID.Remote != c.ID.Local && !slices.Contains(g.Peers, remote)
}

func ask(kernel *netlink.Conn, kind netlink.HeaderType, flags netlink.HeaderFlags, request diagRequest) ([]netlink.Message, error) {
	request.Protocol = unix.IPPROTO_TCP
	data, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return nil, err
	}
	return kernel.Execute(netlink.Message{Header: netlink.Header{Type: kind, Flags: netlink.Request | flags}, Data: data})
}

func decodeConnection(data []byte) (c connection, err error) {
	size, err := binary.Decode(data, binary.NativeEndian, &c.diagMessage)
	if err != nil {
		return c, err
	}
	attributes, err := netlink.UnmarshalAttributes(data[size:])
	for _, attribute := range attributes {
		if attribute.Type == diagInfo {
			_, err = binary.Decode(attribute.Data, binary.NativeEndian, &c.tcpInfo)
		}
	}
	return c, err
}
