package agent

import (
	"context"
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
		Greeted:     func() { a.post(ctx, func() {}) },
		DeliverHeal: func(message []byte) { a.healer.Receive(ctx, message) },
		Count: func(what gossip.Traffic, bytes int) {
			a.Metrics.Messages.WithLabelValues(string(what)).Inc()
			a.Metrics.Bytes.WithLabelValues(string(what)).Add(float64(bytes))
		},
	})
	a.problems.gossip = describe("cannot start gossip", err)
	if err != nil {
		return
	}
	a.gossip = g
	if a.record != nil {
		g.Expect(a.record.Members(), *a.record)
	}
}

func (a *agent) resolvePeer(ctx context.Context, pod string) (peers []netip.AddrPort, _ error) {
	addrs, err := a.Lookup(ctx, a.host(pod))
	for _, addr := range addrs {
		peers = append(peers, netip.AddrPortFrom(addr.Unmap(), a.Gossip.Port()))
	}
	return peers, err
}

// unresolvedError leaves its cause out of the text, which goes into status and must not change with each try.
type unresolvedError struct {
	host  string
	cause error
}

func (e unresolvedError) Error() string { return e.host + " does not resolve" }
func (e unresolvedError) Unwrap() error { return e.cause }

func (a *agent) resolveAll(ctx context.Context, pods []string) (all []netip.Addr, err error) {
	for _, pod := range pods {
		lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
		addrs, err := a.Lookup(lookup, a.host(pod))
		cancel()
		if err != nil {
			return nil, unresolvedError{a.host(pod), err}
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
