package control

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// writeTimeout keeps a frozen reader from hanging the writer.
const writeTimeout = 5 * time.Second

// Conn is the agent's end of the control connection. One goroutine may
// Receive while others Send and Close.
type Conn struct {
	socket net.Conn
	lines  *bufio.Scanner

	sending sync.Mutex
	seq     uint64
}

// Dial connects to the launcher, which ends any earlier connection. The first
// State arrives once no command of an earlier connection can still land.
func Dial(ctx context.Context, socket string) (*Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, fmt.Errorf("connect to the launcher: %w", err)
	}
	return NewConn(conn), nil
}

// NewConn takes a socket that is connected to the launcher.
func NewConn(socket net.Conn) *Conn { return &Conn{socket: socket, lines: NewLineScanner(socket)} }

// Send writes a command without waiting for it. It has been carried out once a
// State has a Seq of at least seq. Send fills in Version and Seq.
func (c *Conn) Send(command Command) (seq uint64, err error) {
	c.sending.Lock()
	defer c.sending.Unlock()
	command.Version, command.Seq = Version, c.seq+1
	if err := command.validate(); err != nil {
		return 0, err
	}
	line, err := EncodeLine(command)
	if err != nil {
		return 0, fmt.Errorf("encode %s: %w", command.Op, err)
	}
	if err := WriteLine(c.socket, line); err != nil {
		return 0, fmt.Errorf("send %s to the launcher: %w", command.Op, err)
	}
	c.seq = command.Seq
	return c.seq, nil
}

// Receive waits for the next State. After an error, Close and Dial again.
func (c *Conn) Receive() (State, error) {
	line, err := NextLine(c.lines)
	if err != nil {
		return State{}, fmt.Errorf("read from the launcher: %w", err)
	}
	return decodeState(line)
}

// Close ends the connection. MinIO stays as it is.
func (c *Conn) Close() error { return c.socket.Close() }

// WriteLine closes the connection if it fails, because half a line may be out.
func WriteLine(conn net.Conn, line []byte) error {
	err := conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if err == nil {
		_, err = conn.Write(line)
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}
