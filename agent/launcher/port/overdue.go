package port

import (
	"errors"
	"net/netip"
	"syscall"
	"time"
)

// resetOverdue ends the held connections that have waited for longer than limit. Their clients may be about to time out,
// and MinIO destroys an unversioned key if the client of its overwrite goes away during the commit. An SDK
// sends the request again after a reset, which MinIO has then never seen.
func (p *Port) resetOverdue(limit time.Duration) error {
	sockets, err := listSockets()
	if err != nil {
		return err
	}
	isOverdue, left := map[netip.AddrPort]bool{}, 0
	for _, s := range sockets {
		if s.Inode != 0 || s.State == synReceived || int(s.local().Port()) != p.number {
			continue
		}
		isOverdue[s.remote()] = s.silence() > limit
		if isOverdue[s.remote()] {
			left++
		}
	}
	// The queue has the oldest first. It also has those that their clients have reset, which are not listed.
	for left > 0 {
		from, err := resetOldest(p.room)
		overdue, listed := isOverdue[from]
		switch {
		case errors.Is(err, syscall.EAGAIN), listed && !overdue:
			return nil // The rest wait at the other socket.
		case err != nil:
			return err
		case overdue:
			left--
		}
	}
	return nil
}

func resetOldest(listener int) (from netip.AddrPort, _ error) {
	fd, address, err := syscall.Accept4(listener, syscall.SOCK_CLOEXEC)
	if errors.Is(err, syscall.ECONNABORTED) {
		return from, nil
	} else if err != nil {
		return from, err
	}
	switch a := address.(type) {
	case *syscall.SockaddrInet4:
		from = netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *syscall.SockaddrInet6:
		from = netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return from, errors.Join(syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1}), syscall.Close(fd))
}
