package gate

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

const (
	port     = 9000
	patience = 30 * time.Second
	// briefly is how long a held client is watched. A free one connects in microseconds.
	briefly = 200 * time.Millisecond
)

type hosts struct{ pod, peer, client netip.Addr }

var families = []hosts{
	{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.3")},
	{netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("2001:db8::2"), netip.MustParseAddr("2001:db8::3")},
}

// Both ends of the veth are in one network namespace. The rules make packets
// take it all the same, so that they do not count as the pod's own.
const network = `
ip link set lo up
ip link add pod type veth peer name others
sysctl -qw net.ipv4.conf.all.accept_local=1 net.ipv4.conf.{all,pod,others}.rp_filter=0 net.ipv6.conf.{pod,others}.accept_dad=0
ip link set pod address 02:00:00:00:00:01 up
ip link set others up
for address in 192.0.2.{1,2,3}/32 2001:db8::{1,2,3}/128; do ip address add $address dev pod; done
for to in "-4 192.0.2.1" "-6 2001:db8::1"; do
  set -- $to
  ip $1 rule add pref 2 lookup local
  ip $1 rule del pref 0
  ip $1 rule add pref 1 iif lo to $2 dport 9000 lookup 7
  ip $1 route add $2 dev others table 7
  ip $1 neighbour add $2 lladdr 02:00:00:00:00:01 dev others
done
exec "$0" "${ARGUMENTS[@]}"`

// TestMain runs the tests again in a network namespace of their own.
func TestMain(m *testing.M) {
	const inside = "LOCKSTEP_GATE_TEST"
	if os.Getenv(inside) != "" {
		m.Run()
		return
	}
	if os.Geteuid() != 0 {
		fmt.Println("skipped: the gate's tests need root, for a network namespace")
		return
	}
	again := exec.Command("bash", append([]string{"-ec", `ARGUMENTS=("$@")` + network}, os.Args...)...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), inside+"=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if again.Run() != nil {
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inEachFamily(t *testing.T, test func(t *testing.T, h hosts, g Gate)) {
	for _, h := range families {
		t.Run(h.pod.String(), func(t *testing.T) {
			t.Cleanup(func() { check(t, Open()) })
			test(t, h, Gate{Port: port, Peers: []netip.Addr{families[0].peer, families[1].peer, families[0].peer}})
		})
	}
}

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", fmt.Sprint(":", port)))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dial(from, to netip.Addr, limit time.Duration) (net.Conn, error) {
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0)), Timeout: limit}
	return dialer.Dial("tcp", netip.AddrPortFrom(to, port).String())
}

func TestClientsWaitAndPeersDoNot(t *testing.T) {
	inEachFamily(t, func(t *testing.T, h hosts, g Gate) {
		check(t, g.Close(time.Hour))
		loopback := netip.MustParseAddr("127.0.0.1")
		for _, route := range [][2]netip.Addr{{h.peer, h.pod}, {loopback, loopback}} {
			if _, err := dial(route[0], route[1], patience); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("%v should find the port closed: %v", route[0], err)
			}
		}
		waiting := make(chan error, 1)
		go func() {
			conn, err := dial(h.client, h.pod, patience)
			if waiting <- err; err == nil {
				_ = conn.Close()
			}
		}()
		select {
		case err := <-waiting:
			t.Fatalf("the client was not held: %v", err)
		case <-time.After(briefly):
		}
		listener := listen(t)
		check(t, Open())
		check(t, <-waiting)
		conn := must(listener.Accept())
		defer conn.Close()
		if from := netip.MustParseAddrPort(conn.RemoteAddr().String()).Addr(); from != h.client {
			t.Errorf("the server sees %v, not the client's address", from)
		}
	})
}

func TestTheHoldEndsByItself(t *testing.T) {
	h := families[0]
	listen(t)
	check(t, Gate{Port: port}.Close(briefly))
	check(t, must(dial(h.client, h.pod, patience)).Close())
	check(t, Open())
}

func TestOnlyIdleConnectionsOfClientsEnd(t *testing.T) {
	inEachFamily(t, func(t *testing.T, h hosts, g Gate) {
		listener := listen(t)
		say := func(from, to net.Conn) {
			must(from.Write([]byte{1}))
			must(io.ReadFull(to, make([]byte, 1)))
		}
		request := func(from netip.Addr) (client, server net.Conn) {
			client, server = must(dial(from, h.pod, patience)), must(listener.Accept())
			t.Cleanup(func() { _, _ = client.Close(), server.Close() })
			check(t, client.SetDeadline(time.Now().Add(patience)))
			time.Sleep(2 * quiet) // the kernel's clock must tick between who spoke when
			say(client, server)
			return client, server
		}
		idle, idleServer := request(h.client)
		peer, peerServer := request(h.peer)
		waiting, waitingServer := request(h.client)
		say(idleServer, idle)
		say(peerServer, peer)
		check(t, g.Close(time.Hour))
		if n := must(g.Clients()); n != 2 {
			t.Errorf("%d clients, want 2", n)
		}

		time.Sleep(briefly) // so that any of them would count as quiet
		if left := must(g.EndIdle()); left != 1 {
			t.Errorf("%d connections are left, want the one that awaits its response", left)
		}
		if _, err := idle.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the idle client reads %v", err)
		}
		say(waitingServer, waiting)
		say(peer, peerServer)
	})
}
