package pools

import (
	"context"
	"time"
)

// patience is how long a pass waits for a job that it has begun. On a small tenant that saves a pass.
const patience = time.Second

// job is a call to MinIO that may take longer than a pass.
type job struct {
	done chan struct{}
	err  error
}

// startJob runs do, and calls wake if that ends after startJob has returned.
func startJob(ctx context.Context, wake func(), do func(context.Context) error) *job {
	j, awaited := &job{done: make(chan struct{})}, make(chan bool, 1)
	go func() {
		j.err = do(ctx)
		close(j.done)
		if !<-awaited {
			wake()
		}
	}()
	select {
	case <-j.done:
		awaited <- true
	case <-time.After(patience):
		awaited <- false
	}
	return j
}

// running is false of a nil job. Only while it is false may err be read.
func (j *job) running() bool {
	if j == nil {
		return false
	}
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}
