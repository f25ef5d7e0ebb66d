// Package gate holds a pod's clients back while its MinIO restarts. It works on
// the pod's own network namespace, needs NET_ADMIN, and is in no packet's way
// while it is open.
package gate

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

const (
	loopbackIndex = 1
	// Offsets into the IP and TCP headers, and TCP's flags.
	ipv4Source, ipv6Source = 12, 8
	tcpPort, tcpFlags      = 2, 13
	syn, ack               = 0x02, 0x10
)

// Gate stands before one TCP port.
type Gate struct {
	Port uint16
	// Peers always pass, as does the pod itself.
	Peers []netip.Addr
}

// Close drops clients' attempts to connect, where a closed port would refuse
// them, so TCP tries again by itself. The kernel opens the gate after limit.
func (g Gate) Close(limit time.Duration) error {
	conn, table := withoutTable()
	conn.AddTable(table)
	chain := conn.AddChain(&nftables.Chain{
		Table: table, Name: "hold", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityFilter,
	})
	rule := func(steps ...expr.Any) { conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: steps}) }
	pass, drop := &expr.Verdict{Kind: expr.VerdictAccept}, &expr.Verdict{Kind: expr.VerdictDrop}

	rule(meta(expr.MetaKeyIIF), equals(binaryutil.NativeEndian.PutUint32(loopbackIndex)...), pass)
	for _, family := range []struct {
		number byte
		kind   nftables.SetDatatype
		source uint32
	}{{unix.NFPROTO_IPV4, nftables.TypeIPAddr, ipv4Source}, {unix.NFPROTO_IPV6, nftables.TypeIP6Addr, ipv6Source}} {
		peers := &nftables.Set{Table: table, Name: "peers_" + family.kind.Name, KeyType: family.kind}
		if err := conn.AddSet(peers, g.peersOfSize(family.kind.Bytes)); err != nil {
			return err
		}
		rule(meta(expr.MetaKeyNFPROTO), equals(family.number), field(expr.PayloadBaseNetworkHeader, family.source, family.kind.Bytes), in(peers), pass)
	}

	// A rule cannot expire, but an element of a set can.
	held := &nftables.Set{Table: table, Name: "held", KeyType: nftables.TypeInetService, HasTimeout: true}
	if err := conn.AddSet(held, []nftables.SetElement{{Key: binaryutil.BigEndian.PutUint16(g.Port), Timeout: limit}}); err != nil {
		return err
	}
	rule(meta(expr.MetaKeyL4PROTO), equals(unix.IPPROTO_TCP),
		field(expr.PayloadBaseTransportHeader, tcpPort, 2), in(held),
		field(expr.PayloadBaseTransportHeader, tcpFlags, 1),
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{syn | ack}, Xor: []byte{0}}, equals(syn), drop)
	return commit(conn)
}

// Open removes all that Close has set up, if anything.
func Open() error {
	conn, _ := withoutTable()
	return commit(conn)
}

// withoutTable begins a transaction that removes the gate's table.
func withoutTable() (*nftables.Conn, *nftables.Table) {
	conn := &nftables.Conn{}
	// To delete one that does not exist would fail.
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "lockstep"})
	conn.DelTable(table)
	return conn, table
}

func commit(conn *nftables.Conn) error {
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("change the pod's nftables: %w", err)
	}
	return nil
}

func (g Gate) peersOfSize(bytes uint32) (elements []nftables.SetElement) {
	for _, peer := range g.Peers {
		if key := peer.AsSlice(); len(key) == int(bytes) {
			elements = append(elements, nftables.SetElement{Key: key})
		}
	}
	return elements
}

// Each step of a rule loads or tests register 1.

func meta(key expr.MetaKey) *expr.Meta { return &expr.Meta{Key: key, Register: 1} }

func field(header expr.PayloadBase, offset, length uint32) *expr.Payload {
	return &expr.Payload{DestRegister: 1, Base: header, Offset: offset, Len: length}
}

func equals(value ...byte) *expr.Cmp { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value} }

func in(set *nftables.Set) *expr.Lookup {
	return &expr.Lookup{SourceRegister: 1, SetName: set.Name, SetID: set.ID}
}
