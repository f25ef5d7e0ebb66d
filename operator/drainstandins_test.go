package operator

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/operator/config"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/protocol"
)

// fakeDraining is what a drain of the fake MinIO has to do with clients' objects.
type fakeDraining struct {
	// build is that of the lab if it is zero.
	build   minio.Build
	buckets []servers.Bucket
	// held is what the first pool holds of each bucket.
	held      map[string]minio.Holding
	uploading bool
	// openUploads counts the multipart uploads of the first pool, and uncountable keeps MinIO from telling that.
	openUploads int
	uncountable error
	// resuming is a server that has restarted with a drain, and so refuses a cancel.
	resuming bool
	// slowStart, if set, holds the start of a drain until it is closed.
	slowStart chan struct{}
	// oldPods holds the UIDs of the pods whose agent searches no drive.
	oldPods map[string]bool
	// untraced keeps a drain from taking any step.
	untraced bool

	// starts counts the calls that started a drain, and steps the ticks in which one moved clients' objects.
	starts, steps int
	watches       []*fakeWatch
}

type fakeWatch struct {
	ctx     context.Context
	pool    int
	moving  func(pastSystem bool) bool
	changed func(string, minio.Loss)
	ended   chan error
}

func (m *fakeMinIO) dropWatches() {
	for _, watch := range m.watches {
		watch.ended <- errors.New("connection reset")
	}
	m.watches = nil
}

func (m *fakeMinIO) noteStart(argument string) {
	m.starts++
	if m.resuming {
		m.world.t.Error("a drain is started beside one that MinIO will resume")
	}
	if m.drains[argument].Drain == minio.NotDrained && len(m.world.healing.heals) == 0 {
		m.world.t.Error("a pool is closed without an audit")
	}
}

// run lets each drain move MinIO's own files and then, unless that has got it cancelled, clients' objects.
func (m *fakeMinIO) run() {
	for i, argument := range config.PoolArguments(m.running.Content) {
		if m.drains[argument].Drain != minio.DrainRunning || m.resuming || m.untraced {
			continue
		}
		m.watches = slices.DeleteFunc(m.watches, func(watch *fakeWatch) bool {
			return watch.ctx.Err() != nil || (watch.moving != nil && watch.pool == i && (!watch.moving(false) || !watch.moving(true)))
		})
		state := m.drains[argument]
		if state.Drain != minio.DrainRunning {
			continue
		}
		m.steps++
		state.ObjectsMoved++
		if m.world.now.Sub(state.Started) >= 4*time.Second {
			state.Drain = m.outcome
		}
		if state.Drain == minio.NotDrained {
			state.Drain = minio.DrainComplete
			if m.completed == nil {
				m.completed = map[string]int{}
			}
			m.completed[m.running.Pools[i].Name]++
		}
		m.drains[argument] = state
	}
}

// change is a client's request that MinIO tells its listeners of.
func (m *fakeMinIO) change(bucket string, exposes minio.Loss) {
	for _, watch := range m.watches {
		if watch.changed != nil && watch.ctx.Err() == nil {
			watch.changed(bucket, exposes)
		}
	}
}

func (s fakeServer) watch(watch *fakeWatch) <-chan error {
	watch.ended = make(chan error, 1)
	s.watches = append(s.watches, watch)
	return watch.ended
}

func (s fakeServer) WatchDrain(ctx context.Context, pool int, moving func(bool) bool) <-chan error {
	return s.watch(&fakeWatch{ctx: ctx, pool: pool, moving: moving})
}

func (s fakeServer) WatchChanges(ctx context.Context, changed func(string, minio.Loss)) <-chan error {
	return s.watch(&fakeWatch{ctx: ctx, changed: changed})
}

func (s fakeServer) Build(context.Context) (minio.Build, error) {
	if s.build.Day == "" {
		return minio.Build{Day: "2025-01-20"}, nil
	}
	return s.build, nil
}

func (s fakeServer) Uploading(context.Context) (bool, error) { return s.uploading, nil }

func (s fakeServer) OpenUploads(context.Context, int) (int, error) {
	return s.openUploads, s.uncountable
}

func (s fakeServer) BucketSettings(context.Context) ([]servers.Bucket, error) {
	return s.buckets, nil
}

func (s fakeServer) SystemHolding(context.Context, int) (minio.Holding, error) {
	return s.held[minio.SystemBucket], nil
}

func (s fakeServer) ScanBucket(_ context.Context, _ int, bucket, _ string) (servers.Page, error) {
	return servers.Page{Holding: s.held[bucket], Keys: 1}, nil
}

// runProofs has the agents of a tenant with several pools say what they find. It is false while one keeps its pool from leaving.
func (w *world) runProofs(rec protocol.Record) (proven bool) {
	proven = true
	if len(w.minio.running.Pools) < 2 {
		return proven
	}
	for _, pool := range w.minio.running.Pools {
		leaves := rec.Pending() != nil && !slices.Contains(poolNames(rec.Pending().Pools), pool.Name)
		for _, name := range (protocol.Pools{pool}).Members() {
			var pod corev1.Pod
			if !w.exists(name, &pod) {
				continue
			}
			var said names.AgentStatus
			before := pod.Annotations[names.AgentStatusAnnotation]
			_ = json.Unmarshal([]byte(before), &said)
			said.ProvesEmpty, said.Remains = !w.minio.oldPods[string(pod.UID)], nil
			if said.ProvesEmpty && leaves && !w.minio.isEmpty(pool.Name) {
				said.Remains, proven = &names.Remains{Generation: string(rec.Pending().ID), Drive: "/export0", Bucket: "photos"}, false
			}
			text, err := json.Marshal(said)
			w.must(err)
			if string(text) != before {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, names.AgentStatusAnnotation, string(text))
				w.must(w.api.Update(w.t.Context(), &pod))
			}
		}
	}
	return proven
}
