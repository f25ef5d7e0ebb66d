// Package turns has a lock for each key, so that what one tenant waits for keeps no other waiting.
package turns

import (
	"context"
	"sync"
)

// ByKey gives out one turn at a time for each key. Its zero value is ready for use.
type ByKey struct {
	mu sync.Mutex
	// taken holds a channel that is closed when the turn ends.
	taken map[string]chan struct{}
}

// Take waits for the key's turn, or for the context's end. Call done once.
func (b *ByKey) Take(ctx context.Context, key string) (done func(), err error) {
	for {
		ended, mine := b.try(key)
		if mine {
			return func() {
				b.mu.Lock()
				defer b.mu.Unlock()
				delete(b.taken, key)
				close(ended)
			}, nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (b *ByKey) try(key string) (ended chan struct{}, mine bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.taken[key] != nil {
		return b.taken[key], false
	}
	if b.taken == nil {
		b.taken = map[string]chan struct{}{}
	}
	b.taken[key] = make(chan struct{})
	return b.taken[key], true
}
