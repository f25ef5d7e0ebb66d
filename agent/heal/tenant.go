package heal

import (
	"context"
	"errors"
	"iter"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

// Peer is the MinIO of another pod; see minio.Client.
type Peer interface {
	WriteHealth(ctx context.Context) error
	ConnectedDrives(ctx context.Context) ([]string, error)
	Listen(ctx context.Context) (iter.Seq[minio.Write], error)
	ListWrites(ctx context.Context, since time.Time, visit func([]minio.Write) error) error
	Serves(ctx context.Context, w minio.Write) (bool, error)
}

// Tenant is what a server returns to.
type Tenant struct {
	Pools protocol.Pools
	Dial  func(ctx context.Context, pod string) (Peer, error)
}

// Writer returns a server of the pod's pool that takes writes without the pod's own, which must not be running.
// If it finds none, cutOff says whether those that gave no answer are enough to take writes by themselves.
func (t Tenant) Writer(ctx context.Context, limit time.Duration, self string) (writer Peer, cutOff bool) {
	own := slices.DeleteFunc(slices.Clone(t.Pools), func(p protocol.Pool) bool { return !p.Has(self) })
	others := slices.DeleteFunc(own.Members(), func(pod string) bool { return pod == self })
	var mu sync.Mutex
	heard := []string{self}
	writer, found := first(ctx, limit, others, func(ctx context.Context, pod string) (Peer, bool) {
		peer, err := t.Dial(ctx, pod)
		if err == nil {
			err = peer.WriteHealth(ctx)
		}
		if !isSilence(err) {
			mu.Lock()
			defer mu.Unlock()
			heard = append(heard, pod)
		}
		return peer, err == nil
	})
	return writer, !found && len(others) > 0 && own.KeepWriteQuorum(heard)
}

// awaitWriter returns nil once it is known that the pool takes no writes. Waiting for that costs no
// request, because a server that is cut off has read quorum in no erasure set.
func (t Tenant) awaitWriter(ctx context.Context, self string) Peer {
	for {
		writer, cutOff := t.Writer(ctx, healthTimeout, self)
		if !cutOff || sleep(ctx, healthInterval) != nil {
			return writer
		}
	}
}

// isSilence reports whether err says nothing about the peer. A name that does not exist and a refused connection both say that it is down.
func isSilence(err error) bool {
	var lookup *net.DNSError
	if errors.As(err, &lookup) {
		return !lookup.IsNotFound
	}
	var network net.Error
	return (errors.As(err, &network) && network.Timeout()) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}

// first tries all candidates side by side, and returns the result of the quickest that passes.
func first[C, R any](ctx context.Context, limit time.Duration, candidates []C, try func(context.Context, C) (R, bool)) (none R, _ bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type outcome struct {
		result R
		passed bool
	}
	outcomes := make(chan outcome, len(candidates))
	for _, c := range candidates {
		go func() {
			result, passed := try(ctx, c)
			outcomes <- outcome{result, passed}
		}()
	}
	for range candidates {
		if o := <-outcomes; o.passed {
			return o.result, true
		}
	}
	return none, false
}
