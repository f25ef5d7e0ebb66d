package launcher

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
)

// session is one connection from an agent.
type session struct {
	conn net.Conn
	// fenced is set as soon as a newer connection is accepted.
	fenced atomic.Bool
}

// request is a command, or with none the arrival of its session.
type request struct {
	from    *session
	command *control.Command
}

func listenControl(ctx context.Context, path string) (net.Listener, error) {
	// The emptyDir outlives a restart of the container.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	// The agent may have another UID. Only the pod's own containers mount the directory.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// acceptSessions feeds requests until the listener closes. A session is fenced
// before its successor is announced, and one goroutine carries out requests, so
// the successor's first State follows whatever the old session could still do.
func acceptSessions(ctx context.Context, listener net.Listener, requests chan<- request, log *slog.Logger) {
	fence := func() {}
	defer func() { fence() }()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Error("cannot accept the agent", "error", err)
			sleep(ctx, 100*time.Millisecond)
			continue
		}
		fence()
		s := &session{conn: conn}
		fence = func() {
			s.fenced.Store(true)
			_ = conn.Close()
		}
		go func() {
			if err := s.read(ctx, requests); !errors.Is(err, io.EOF) && !s.fenced.Load() {
				log.Warn("dropped the agent's connection", "error", err)
			}
			_ = conn.Close()
		}()
	}
}

func (s *session) read(ctx context.Context, requests chan<- request) error {
	lines := control.NewLineScanner(s.conn)
	next := request{from: s}
	for seq := uint64(1); ; seq++ {
		select {
		case requests <- next:
		case <-ctx.Done():
			return io.EOF
		}
		line, err := control.NextLine(lines)
		if err != nil {
			return err
		}
		command, err := control.DecodeCommand(line)
		if err != nil {
			return err
		}
		if command.Seq != seq {
			return errors.New("a command is out of order")
		}
		next.command = &command
	}
}
