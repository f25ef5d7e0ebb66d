package port

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"syscall"
	"time"
)

// From linux/sock_diag.h, linux/inet_diag.h and net/tcp_states.h.
const (
	// diagTCP is the older of two requests. It has the kernel walk its table of connections once for both address families.
	diagTCP, diagInfo = 18, 2

	established, synReceived, closeWait, listening = 1, 3, 8, 10
)

const (
	// quiet, plus a round trip, is how long a client must have sent nothing after a
	// response. One that sends back to back has its next request under way by then.
	quiet = 10 * time.Millisecond
	// A client that has sent no more segments than a TLS handshake takes may not
	// have begun its first request, and gets firstRequestWait to do so. A busy one needs over 100 ms.
	handshakeSegments = 3
	firstRequestWait  = 500 * time.Millisecond
)

type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	_                     [3]uint32
}

type diagRequest struct {
	syscall.NlMsghdr
	_, _, _, Extensions uint8
	_                   socketID
	States, _           uint32
}

type diagMessage struct {
	Family, State, _, _       uint8
	ID                        socketID
	_, Unread, Unacknowledged uint32
	_, Inode                  uint32
}

// tcpInfo is the head of struct tcp_info.
type tcpInfo struct {
	_                  [11]uint32
	MillisSinceSent, _ uint32
	MillisSinceHeard   uint32
	// MillisSinceAcknowledged starts anew with every segment that arrives.
	MillisSinceAcknowledged uint32
	_                       [2]uint32
	RoundTripMicros         uint32
	_                       [12]uint32
	BytesAcknowledged       uint64
	_                       [6]uint32
	DataSegmentsIn          uint32
}

// socket is a TCP socket of the pod. A connection has no inode until it is accepted.
type socket struct {
	diagMessage
	tcpInfo
}

func (s socket) local() netip.AddrPort  { return s.address(s.ID.Local, s.ID.LocalPort) }
func (s socket) remote() netip.AddrPort { return s.address(s.ID.Remote, s.ID.RemotePort) }

func (s socket) address(ip [16]byte, port [2]byte) netip.AddrPort {
	address := netip.AddrFrom16(ip).Unmap()
	if s.Family == syscall.AF_INET {
		address = netip.AddrFrom4([4]byte(ip[:]))
	}
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(port[:]))
}

// silence is the time since this side last sent data, or since the connection began if it has sent none.
func (s socket) silence() time.Duration { return time.Duration(s.MillisSinceSent) * time.Millisecond }

// idle says that the server spoke last, a while ago, and that all of it arrived.
func (s socket) idle() bool {
	wait := quiet
	if s.DataSegmentsIn <= handshakeSegments {
		wait = firstRequestWait
	}
	return s.State == established && s.Unread == 0 && s.Unacknowledged == 0 &&
		s.MillisSinceSent <= s.MillisSinceHeard && s.silence() >= wait+time.Duration(s.RoundTripMicros)*time.Microsecond
}

// idleSince adds that the client has sent nothing since that look. A request that closely follows the server's last
// word looks idle too, as the kernel's clock is coarse. Only MinIO can tell, and it is asked between the two looks.
func (s socket) idleSince(earlier socket) bool {
	return s.idle() && s.DataSegmentsIn == earlier.DataSegmentsIn
}

// listSockets returns the listeners, and the connections on which this side can still receive or owes an answer.
func listSockets() (sockets []socket, err error) {
	kernel, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, syscall.NETLINK_INET_DIAG)
	if err != nil {
		return nil, fmt.Errorf("ask for the pod's connections: %w", err)
	}
	defer func() { _ = syscall.Close(kernel) }()
	if sockets, err = dump(kernel); err != nil {
		return nil, fmt.Errorf("list the pod's connections: %w", err)
	}
	return sockets, nil
}

func dump(kernel int) (sockets []socket, _ error) {
	// The kernel fills no more than this at a time, unless it has been offered more.
	buffer := make([]byte, 8<<10)
	request := diagRequest{Extensions: 1 << (diagInfo - 1), States: 1<<established | 1<<synReceived | 1<<closeWait | 1<<listening}
	request.NlMsghdr = syscall.NlMsghdr{Len: uint32(binary.Size(request)), Type: diagTCP, Flags: syscall.NLM_F_REQUEST | syscall.NLM_F_DUMP}
	data, err := binary.Append(nil, binary.NativeEndian, request)
	if err == nil {
		_, err = syscall.Write(kernel, data)
	}
	for err == nil {
		var size int
		var messages []syscall.NetlinkMessage
		if size, err = syscall.Read(kernel, buffer); err == nil {
			messages, err = syscall.ParseNetlinkMessage(buffer[:size])
		}
		for _, message := range messages {
			switch message.Header.Type {
			case diagTCP:
				sockets = append(sockets, decodeSocket(message.Data))
			case syscall.NLMSG_DONE, syscall.NLMSG_ERROR:
				if len(message.Data) < 4 || binary.NativeEndian.Uint32(message.Data) != 0 {
					return nil, errors.New("the kernel has no diagnostics for TCP")
				}
				return sockets, nil
			}
		}
	}
	return nil, err
}

// decodeSocket leaves zero what the message lacks, and such a socket is never idle.
func decodeSocket(data []byte) (s socket) {
	size, _ := binary.Decode(data, binary.NativeEndian, &s.diagMessage)
	for rest := data[size:]; len(rest) >= syscall.SizeofRtAttr; {
		length := int(binary.NativeEndian.Uint16(rest))
		if length < syscall.SizeofRtAttr || length > len(rest) {
			break
		}
		if binary.NativeEndian.Uint16(rest[2:]) == diagInfo {
			_, _ = binary.Decode(rest[syscall.SizeofRtAttr:length], binary.NativeEndian, &s.tcpInfo)
		}
		rest = rest[min((length+3)&^3, len(rest)):]
	}
	return s
}
