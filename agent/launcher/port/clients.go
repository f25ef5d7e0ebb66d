package port

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"lockstep.local/lockstep/internal/names"
)

const (
	finishPoll = 10 * time.Millisecond
	acceptPoll = 500 * time.Microsecond
	// maxAcceptWait is far longer than a MinIO that runs takes to notice a connection.
	maxAcceptWait = 200 * time.Millisecond
)

var own = netip.MustParseAddr(names.OwnAddress)

// ErrOthers says that MinIO has connections whose requests cannot be held: those of a
// proxy or sidecar in the pod, or to the console or SFTP.
var ErrOthers = errors.New("MinIO has connections that cannot be held")

// census sorts the connections that a process has accepted, or is about to.
type census struct {
	// clients are by descriptor.
	clients map[int]socket
	// arriving are the clients that MinIO has not accepted yet.
	arriving []netip.AddrPort
	others   bool
}

func (h *Handover) count(peers []netip.Addr) (census, error) {
	sockets, err := listSockets()
	if err != nil {
		return census{}, err
	}
	// Read after the sockets, this has every one of them that was accepted and is still open.
	descriptors, err := h.descriptors()
	if err != nil {
		return census{}, err
	}
	ports := map[uint16]bool{}
	for _, s := range sockets {
		if _, owned := descriptors[s.Inode]; owned && s.State == listening {
			ports[s.local().Port()] = true
		}
	}
	c := census{clients: map[int]socket{}}
	for _, s := range sockets {
		from := s.remote().Addr()
		fd, owned := descriptors[s.Inode]
		switch {
		case s.State == listening || !ports[s.local().Port()] || from == own || from == outsider:
		case int(s.local().Port()) != h.port.number || isLocal(from) || from == s.local().Addr():
			c.others = true
		case slices.Contains(peers, from):
		case owned:
			c.clients[fd] = s
		default:
			c.arriving = append(c.arriving, s.remote())
		}
	}
	return c, nil
}

// isLocal is true of the loopback addresses that Steer lets pass.
func isLocal(address netip.Addr) bool {
	return address == netip.IPv6Loopback() || netip.PrefixFrom(own, 24).Contains(address)
}

// descriptors returns those of the process's sockets, by inode.
func (h *Handover) descriptors() (map[uint32]int, error) {
	pid := int(h.pid.Load())
	if pid == 0 {
		return nil, nil // It has not come to listen.
	}
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	found := map[uint32]int{}
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if inode := inodeAt(pid, fd); inode != 0 {
			found[inode] = fd
		}
	}
	return found, err
}

// Finish holds new clients, and closes each open connection between two requests. It returns nil once
// no request is in flight and none can come. busy asks MinIO whether it has one, since
// a socket does not show whether a response is whole.
func (h *Handover) Finish(ctx context.Context, peers []netip.Addr, busy func(context.Context) bool) error {
	// Only those that came before the hold will still be accepted.
	before, err := h.count(peers)
	if err = errors.Join(err, h.port.Hold(peers)); err != nil {
		return err
	}
	awaited := func(from netip.AddrPort) bool { return slices.Contains(before.arriving, from) }
	for emptyBefore := false; ; time.Sleep(finishPoll) {
		now, err := h.count(peers)
		if err = errors.Join(ctx.Err(), err); err != nil {
			return err
		}
		empty := len(now.clients) == 0 && !slices.ContainsFunc(now.arriving, awaited)
		if empty && emptyBefore && !now.others {
			return nil
		}
		maps.DeleteFunc(now.clients, func(_ int, s socket) bool { return !s.idle() })
		// MinIO is asked only if its answer matters, since that takes CPU from the requests. It says no when it gets no answer.
		calm := (empty || len(now.clients) > 0) && !busy(ctx) && ctx.Err() == nil
		emptyBefore = empty && calm
		if emptyBefore && now.others {
			return ErrOthers
		}
		if calm {
			h.disconnect(ctx, now.clients, socket.idleSince)
		}
	}
}

// Cut holds new clients and closes the connections of all others. Every SDK sends a request again that ends so before
// its answer has begun, which is not true of the status 499 that a stopping MinIO gives. No ending makes minio-go
// repeat a download that has begun. MinIO does not notice, so it commits each write that it has received whole, and no other.
func (h *Handover) Cut(peers []netip.Addr) error {
	err := h.port.Hold(peers)
	if err != nil {
		return err
	}
	now, err := h.count(peers)
	h.disconnect(context.Background(), now.clients, always)
	return err
}

// choice says whether to end a connection, by how it stands now and how it stood when it was counted.
type choice func(now, counted socket) bool

func always(_, _ socket) bool { return true }

// disconnect puts the reading end of a silent pipe in place of sockets. Should MinIO have given the
// descriptor to a file in that very instant, its write fails and is not swallowed.
func (h *Handover) disconnect(ctx context.Context, clients map[int]socket, chosen choice) {
	for again := true; again && len(clients) > 0; {
		again = h.awaitAccept(ctx) && h.replaceAll(clients, chosen)
	}
}

// replaceAll takes out of clients those that it is done with, and reports whether another try may do more.
func (h *Handover) replaceAll(clients map[int]socket, chosen choice) (again bool) {
	// A request that is sent between the last look at its connection and the end of it fails, so that look comes last.
	sockets, err := listSockets()
	if err != nil {
		return false
	}
	latest := map[uint32]socket{}
	for _, s := range sockets {
		latest[s.Inode] = s
	}
	h.port.mu.Lock()
	defer h.port.mu.Unlock()
	pipe, err := h.port.silentPipe()
	if err != nil || h.accept == 0 {
		return false
	}
	for fd, s := range clients {
		if now, open := latest[s.Inode]; open && chosen(now, s) && inodeAt(int(h.pid.Load()), fd) == s.Inode {
			err = h.notifier.replace(h.accept, fd, pipe)
		}
		if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ESRCH) {
			break // A signal has withdrawn the call.
		}
		delete(clients, fd)
	}
	// The kernel lets go of the sockets only once the thread has returned from its call, which it then makes again.
	h.notifier.fail(h.accept, syscall.EINTR)
	h.accept = 0
	return true
}

// awaitAccept has MinIO call accept on the held socket, since only a call that waits lets us change its descriptors.
func (h *Handover) awaitAccept(ctx context.Context) bool {
	waits := func() (waits, may bool) {
		h.port.mu.Lock()
		defer h.port.mu.Unlock()
		return h.accept != 0, !h.ended && h.port.holding && h.room >= 0
	}
	ctx, cancel := context.WithTimeout(ctx, maxAcceptWait)
	defer cancel()
	for knocked := false; ctx.Err() == nil; knocked = true {
		if waits, may := waits(); waits || !may {
			return waits
		}
		if !knocked {
			_ = Knock(ctx, h.port.number)
		}
		time.Sleep(acceptPoll)
	}
	return false
}

// Knock leaves a closed connection in the queue to which clients are steered.
func Knock(ctx context.Context, port int) error {
	client := net.Dialer{LocalAddr: &net.TCPAddr{IP: outsider.AsSlice()}}
	conn, err := client.DialContext(ctx, "tcp", EveryAddress(port))
	if err != nil {
		return err
	}
	return conn.Close()
}

// EveryAddress reaches the listener that peers and clients get, and never the one that MinIO may have for 127.0.0.1.
func EveryAddress(port int) string { return fmt.Sprint("127.0.0.2:", port) }

// silentPipe stays open, so that a read from it never ends.
func (p *Port) silentPipe() (int, error) {
	if p.pipe == nil {
		ends := make([]int, 2)
		if err := syscall.Pipe2(ends, syscall.O_NONBLOCK|syscall.O_CLOEXEC); err != nil {
			return 0, err
		}
		p.pipe = ends
	}
	return p.pipe[0], nil
}
