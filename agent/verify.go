package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"lockstep.local/lockstep/agent/launcher/control"
	"lockstep.local/lockstep/agent/launcher/local"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

const (
	minVerifyDelay = 25 * time.Millisecond
	maxVerifyDelay = 3 * time.Second
	// verifyTimeout allows for MinIO's two waits of 10 s on a dead peer.
	verifyTimeout = 45 * time.Second
	// slowStart is when a start that takes no writes becomes a complaint. It outlasts one rescan of the drives.
	slowStart    = 25 * time.Second
	usersTimeout = 5 * time.Second
	// maxIAMOffline is how long new identity settings may keep MinIO from serving before their generation fails.
	maxIAMOffline = 20 * time.Second
)

var errNotStaged = errors.New("the generation is not on the pod's disk")

func (a *agent) beginVerification(ctx context.Context, id protocol.ID) {
	gen, found := a.disk.Generation(id)
	if !found {
		return
	}
	ctx, a.server.cancelVerify = context.WithCancel(ctx)
	if a.server.stoppedAt.IsZero() {
		// A pod keeps its label through a reboot of its node, and counts for the budget as soon as it is ready.
		a.closeBudget()
	}
	a.watchHeals(ctx, gen)
	a.enforceDrainLease(ctx, gen)
	v := &verification{agent: a, gen: gen, began: time.Now()}
	if a.record != nil && a.record.Verified != nil && a.launcherKnows(control.OpLoaded) {
		v.samePools = !slices.ContainsFunc(gen.Pools.Members(), func(pod string) bool { return !a.record.Verified.Pools.Has(pod) })
	}
	a.retry(ctx, patience{minVerifyDelay, maxVerifyDelay, 20, slowStart},
		func() error { return v.check(ctx) },
		func() {
			if v.usersErr != nil {
				a.awaitUsers(ctx, v.client)
			}
			a.onVerified(gen, v.servedAt)
			a.probeDrives(ctx, gen.Pools)
		},
		func(err error) {
			if errors.Is(err, errReconnecting) {
				return
			}
			a.showRunning(0)
			a.problems.verify = "MinIO runs but is not seen to serve in full: " + redact(err.Error(), gen.Env)
		})
}

func (a *agent) endVerification() {
	if a.server.cancelVerify != nil {
		a.server.cancelVerify()
	}
	a.server.cancelVerify, a.problems.verify, a.problems.users = nil, "", ""
}

// localClient talks to the pod's own MinIO, which runs gen.
func (a *agent) localClient(gen protocol.Generation) (*minio.Client, error) {
	if !gen.TLS {
		return minio.NewClientWithTLS(a.MinIO, local.Source(), nil, gen.Content)
	}
	config, err := local.TLS(a.Dirs.Certs, a.host(a.Pod))
	if err != nil {
		return nil, err
	}
	return minio.NewClientWithTLS(a.MinIO, local.Source(), config, gen.Content)
}

// verification is that of one process, and belongs to the goroutine that repeats it.
type verification struct {
	*agent
	gen    protocol.Generation
	client *minio.Client
	// samePools says that the buckets exist in every pool. MinIO makes them on a new one as it loads them.
	samePools bool
	// servedAt is when the server first took writes, which may be long before it has loaded all.
	began, servedAt, iamOfflineSince time.Time
	usersErr                         error
}

func (v *verification) check(ctx context.Context) (err error) {
	if v.client == nil {
		v.client, err = v.localClient(v.gen)
	}
	if err != nil {
		return err
	}
	client := v.client
	asking, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	err = v.admit(asking, client, v.began)
	if err == nil {
		err = client.Verify(asking, v.host(v.Pod), v.gen.ID)
	}
	// MinIO loads its users after its settings.
	early := v.servedAt.IsZero() && v.samePools && errors.Is(err, minio.ErrLoadingBuckets) && client.AwaitIAM(asking) == nil
	if early {
		v.post(ctx, func() { v.command(control.OpLoaded, nil) })
	}
	if early || (v.servedAt.IsZero() && err == nil) {
		v.servedAt = time.Now()
	}
	v.noteIAMOffline(ctx, errors.Is(err, minio.ErrIAMOffline))
	if err != nil {
		return err
	}
	v.usersErr = loadedUsers(ctx, client)
	return nil
}

func loadedUsers(ctx context.Context, client *minio.Client) error {
	ctx, cancel := context.WithTimeout(ctx, usersTimeout)
	defer cancel()
	err := client.AwaitIAM(ctx)
	if err != nil && !minio.IsLockedOut(err) {
		return minio.ErrIAMNotLoaded
	}
	return nil
}

// awaitUsers keeps the tenant from being ready. A server that cannot decrypt its users takes
// root's writes all the same, so it counts as verified, and what it misses is healed.
func (a *agent) awaitUsers(ctx context.Context, client *minio.Client) {
	a.problems.users = minio.ErrIAMNotLoaded.Error()
	a.retry(ctx, patience{minVerifyDelay, maxVerifyDelay, 20, 0}, func() error { return loadedUsers(ctx, client) }, func() { a.problems.users = "" }, func(error) {})
}

// noteIAMOffline fails the generation only if going back would help, which it does not for a provider that is merely down.
func (v *verification) noteIAMOffline(ctx context.Context, offline bool) {
	switch {
	case !offline:
		v.iamOfflineSince = time.Time{}
	case v.iamOfflineSince.IsZero():
		v.iamOfflineSince = time.Now()
	case time.Since(v.iamOfflineSince) > maxIAMOffline:
		v.post(ctx, func() {
			if v.record.Verified == nil {
				return
			}
			former, found := v.disk.Generation(v.record.Verified.ID)
			if found && !slices.Equal(minio.IdentitySettings(former.Content), minio.IdentitySettings(v.gen.Content)) {
				v.raise(protocol.Unfit{ID: v.gen.ID, Error: minio.ErrIAMOffline.Error()})
			}
		})
	}
}

func (a *agent) onVerified(gen protocol.Generation, servedAt time.Time) {
	a.Log.Info("MinIO takes writes", "generation", gen.Number)
	if stoppedAt := a.server.stoppedAt; !stoppedAt.IsZero() {
		a.Metrics.Pause.Observe(servedAt.Sub(stoppedAt).Seconds())
		a.pause = names.Pause{Generation: gen.Number, Milliseconds: servedAt.Sub(stoppedAt).Milliseconds()}
		a.closeBudgetAfterRound()
	}
	a.server.stoppedAt, a.problems.verify = time.Time{}, ""
	a.showRunning(gen.Number)
	// The pause goes out in the same write.
	a.showStatus()
	a.endRejoinSoon()
	a.healer.Started(a.healerServer(gen))
	a.raise(protocol.Healthy{ID: gen.ID})
}
