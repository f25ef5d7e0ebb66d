package agent

import (
	"context"
	"errors"
	"time"

	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

const (
	minVerifyDelay = 100 * time.Millisecond
	maxVerifyDelay = 3 * time.Second
	// verifyTimeout allows for MinIO's two waits of 10 s on a dead peer.
	verifyTimeout = 45 * time.Second
	// slowStart is when a start that takes no writes becomes a complaint. It outlasts one rescan of the drives.
	slowStart = 25 * time.Second
)

var errNotStaged = errors.New("the generation is not on the pod's disk")

func (a *agent) beginVerification(ctx context.Context, id protocol.ID) {
	gen, found := a.disk.Generation(id)
	if !found {
		return
	}
	ctx, a.server.cancelVerify = context.WithCancel(ctx)
	a.watchHeals(ctx, gen)
	a.enforceDrainLease(ctx, gen)
	began := time.Now()
	a.retry(ctx, patience{minVerifyDelay, maxVerifyDelay, 20, slowStart},
		func() error { return a.verify(ctx, gen, began) },
		func() { a.onVerified(gen) },
		func(err error) {
			a.showRunning(0)
			a.problems.verify = "MinIO runs but is not seen to take writes: " + redact(err.Error(), gen.Env)
		})
}

func (a *agent) endVerification() {
	if a.server.cancelVerify != nil {
		a.server.cancelVerify()
	}
	a.server.cancelVerify, a.problems.verify = nil, ""
}

// localClient talks to the pod's own MinIO, which runs gen.
func (a *agent) localClient(gen protocol.Generation) (*minio.Client, error) {
	if !gen.TLS {
		return minio.NewClientWithTLS(a.MinIO, nil, gen.Content)
	}
	config, err := local.TLS(a.Dirs.Certs, a.host(a.Pod))
	if err != nil {
		return nil, err
	}
	return minio.NewClientWithTLS(a.MinIO, config, gen.Content)
}

func (a *agent) verify(ctx context.Context, gen protocol.Generation, began time.Time) error {
	client, err := a.localClient(gen)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	err = a.admit(ctx, client, began)
	if err != nil {
		return err
	}
	return client.Verify(ctx, a.host(a.Pod), gen.ID)
}

func (a *agent) onVerified(gen protocol.Generation) {
	a.Log.Info("MinIO takes writes", "generation", gen.Number)
	if stoppedAt := a.server.stoppedAt; !stoppedAt.IsZero() {
		a.Metrics.Pause.Observe(time.Since(stoppedAt).Seconds())
		a.pause = names.Pause{Generation: gen.Number, Milliseconds: time.Since(stoppedAt).Milliseconds()}
	}
	a.server.stoppedAt, a.problems.verify = time.Time{}, ""
	a.showRunning(gen.Number)
	// The pause goes out in the same write.
	a.showStatus()
	a.endRejoinSoon()
	a.healer.Started(a.healerServer(gen))
	a.raise(protocol.Healthy{ID: gen.ID})
}
