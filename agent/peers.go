package agent

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"lockstep.local/lockstep/agent/gossip"
	"lockstep.local/lockstep/protocol"
)

const lookupTimeout = 3 * time.Second

// useGossipKey starts gossip with the Secret's key, or moves it on to that key.
func (a *agent) useGossipKey(ctx context.Context) {
	if a.gossip != nil {
		a.problems.gossip = describe("cannot use the gossip key", a.gossip.UseKey(a.secret.GossipKey))
		return
	}
	g, err := gossip.Start(gossip.Config{
		Pod: a.Pod, Label: a.Namespace + "/" + a.Tenant, Address: a.Gossip, ListenEverywhere: a.GossipEverywhere, Key: a.secret.GossipKey,
		Resolve: a.resolvePeer, Log: a.Log,
		Deliver: func(m protocol.Message) {
			// The protocol copes with loss, so a flood is dropped and not queued.
			if len(a.inbox) < inboxSize/2 {
				a.postEvent(ctx, protocol.Received{Message: m})
			}
		},
		DeliverHeal: func(message []byte) { a.healer.Receive(ctx, message) },
		Count: func(what gossip.Traffic, bytes int) {
			a.Metrics.Messages.WithLabelValues(string(what)).Inc()
			a.Metrics.Bytes.WithLabelValues(string(what)).Add(float64(bytes))
		},
	})
	if a.problems.gossip = describe("cannot start gossip", err); err != nil {
		return
	}
	if a.gossip = g; a.record != nil {
		g.Expect(a.record.Members())
	}
}

// resolvePeer lists the addresses of the pod's own family first: agents of older releases listen on no other.
func (a *agent) resolvePeer(ctx context.Context, pod string) ([]netip.AddrPort, error) {
	addrs, err := a.Lookup(ctx, a.host(pod))
	var own, other []netip.AddrPort
	for _, addr := range addrs {
		if peer := netip.AddrPortFrom(addr.Unmap(), a.Gossip.Port()); peer.Addr().Is4() == a.Gossip.Addr().Is4() {
			own = append(own, peer)
		} else {
			other = append(other, peer)
		}
	}
	return append(own, other...), err
}

func (a *agent) resolveAll(ctx context.Context, pods []string) (all []netip.Addr, err error) {
	for _, pod := range pods {
		lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
		addrs, err := a.Lookup(lookup, a.host(pod))
		cancel()
		if err != nil {
			return nil, fmt.Errorf("%s does not resolve", a.host(pod))
		}
		for _, addr := range addrs {
			all = append(all, addr.Unmap())
		}
	}
	return all, nil
}

func (a *agent) send(s protocol.Send) {
	if a.gossip == nil {
		return
	}
	if err := a.gossip.Send(s.To, s.Message); err != nil {
		a.Log.Error("cannot send a message", "error", err)
	}
}
