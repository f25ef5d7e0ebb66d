package heal

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

const (
	// rejoinAttempts keeps a fault of the search from keeping a server away for good.
	rejoinAttempts = 3
	// healthTimeout exceeds the 10 s that MinIO gives a silent peer.
	healthTimeout  = 15 * time.Second
	healthInterval = time.Second
	// agentWait is how long a new agent looks for one that can walk a drive.
	agentWait = 3 * time.Second
	// stopMargin covers the writes that a server misses while it stops.
	stopMargin  = time.Minute
	walksAtOnce = 4
	// eventBacklog is how many writes may wait to be looked up before MinIO has to hold them.
	eventBacklog = 10 * batchSize
)

var (
	errNoWrites = errors.New("the other server has stopped taking writes")
	errDeaf     = errors.New("the other server has stopped telling of writes")
	errNoAgent  = errors.New("no other agent of the erasure set answers")
)

// Rejoin drops the pod's copies that clients have overwritten since its MinIO stopped, and hides those that they have tagged or locked.
//
// While a server is away, MinIO writes with more parity. Once it sees that server's older copy
// beside the new ones, it takes the key for absent: a listing leaves it out, a read of a large
// object answers 404, and a delete succeeds without deleting. It also takes an object's tags
// and locks from any one copy. A missing copy does no such harm.
//
// Rejoin calls ready when MinIO may start, with a peer that serves meanwhile, or with the cause if some copies may be left.
// It calls it at once if the tenant takes no writes, which then needs this server more, and waits while it cannot tell.
// Until ctx ends it goes on with the writes that MinIO acknowledges, since those that have begun end without this pod.
func (h *Healer) Rejoin(ctx context.Context, tenant Tenant, ready func(serving Peer, err error)) {
	r := &rejoin{Config: h.Config, peers: h.peers, tenant: tenant, began: time.Now()}
	last := h.requestID()
	r.catchingUp = func() bool { return h.requestID() != last }
	r.findDrives(ctx)
	var err error
	for attempt := 0; attempt < rejoinAttempts && len(r.own) > 0 && !minio.IsLockedOut(err); attempt++ {
		peer := tenant.awaitWriter(ctx, h.Pod)
		if peer == nil {
			break
		}
		var listening <-chan struct{}
		if listening, err = r.through(ctx, peer); err == nil {
			h.Log.Info("dropped the copies that were overwritten meanwhile", "copies", r.dropped.Load(), "took", time.Since(r.began))
			ready(peer, nil)
			<-listening
			return
		}
	}
	if ctx.Err() == nil {
		ready(nil, err)
	}
}

// findDrives leaves out the drives that are blank or broken, of which MinIO reads no copy either.
func (r *rejoin) findDrives(ctx context.Context) {
	r.pool = slices.IndexFunc(r.tenant.Pools, func(p protocol.Pool) bool { return p.Has(r.Pod) })
	r.own, r.since = map[int]minio.Set{}, r.began
	for _, place := range minio.PlacesOf(r.tenant.Pools, r.pool) {
		if place.Pod != r.Pod {
			continue
		}
		call, cancel := context.WithTimeout(ctx, driveTimeout)
		last, err := r.Drives.LastWrite(call, place.Drive)
		cancel()
		if err != nil {
			continue
		}
		r.own[place.Drive] = place.Set
		if from := last.Add(-stopMargin); from.Before(r.since) {
			r.since = from
		}
	}
}

// through listens before it searches, so that no write falls between the two. The channel closes when it listens no more.
func (r *rejoin) through(ctx context.Context, peer Peer) (<-chan struct{}, error) {
	listening, stop := context.WithCancelCause(ctx)
	searching, searched := context.WithCancel(listening)
	defer searched()
	go func() {
		for sleep(searching, healthInterval) == nil {
			call, cancel := context.WithTimeout(searching, healthTimeout)
			if peer.WriteHealth(call) != nil && searching.Err() == nil {
				stop(errNoWrites)
			}
			cancel()
		}
	}()
	silent := time.AfterFunc(callTimeout, func() { stop(errDeaf) })
	writes, err := peer.Listen(listening)
	silent.Stop()
	if err == nil {
		go func() {
			r.follow(listening, peer, writes)
			stop(errDeaf)
		}()
		err = r.search(searching, peer)
	}
	if err != nil {
		stop(err)
	}
	return listening.Done(), context.Cause(listening)
}

// follow needs no further proof against a copy from before the return, because MinIO tells only of writes that reached their quorum.
func (r *rejoin) follow(ctx context.Context, peer Peer, writes iter.Seq[minio.Write]) {
	// Tags and locks take the word of the peers' agents, for which no overwritten copy should wait.
	versions, attributes := make(chan minio.Write, eventBacklog), make(chan minio.Write, eventBacklog)
	go func() {
		defer close(versions)
		defer close(attributes)
		for w := range writes {
			if w.Attributes {
				attributes <- w
			} else {
				versions <- w
			}
		}
	}()
	go func() {
		for batch := range batches(attributes) {
			var objects []drives.Object
			for _, w := range batch {
				objects = append(objects, objectOf(w))
			}
			r.setAsideOutdated(ctx, objects)
		}
	}()
	for batch := range batches(versions) {
		var early, late []supersededCopy
		for _, c := range r.superseded(ctx, batch) {
			if c.late {
				late = append(late, c)
			} else {
				early = append(early, c)
			}
		}
		r.discard(ctx, early)
		r.discardOutvoted(ctx, peer, late)
	}
}

// batches yields each write at once, together with those that have queued up behind it.
func batches(backlog <-chan minio.Write) iter.Seq[[]minio.Write] {
	return func(yield func([]minio.Write) bool) {
		for w := range backlog {
			batch := []minio.Write{w}
			for len(batch) < batchSize && len(backlog) > 0 {
				batch = append(batch, <-backlog)
			}
			if !yield(batch) {
				return
			}
		}
	}
}

// search finds the writes from before it listened. A walk of one drive for each erasure set costs
// far less than a listing, which is for peers without an agent that can walk, as in an adoption.
func (r *rejoin) search(ctx context.Context, peer Peer) error {
	visit := func(p page) error {
		err := r.discardServed(ctx, peer, p.Writes)
		if err == nil {
			r.setAsideOutdated(ctx, p.Changed)
		}
		return err
	}
	walks, walking := errgroup.WithContext(ctx)
	walks.SetLimit(walksAtOnce)
	sets := map[minio.Set]bool{}
	for set := range maps.Values(r.own) {
		if !sets[set] {
			sets[set] = true
			walks.Go(func() error { return r.walk(walking, set, visit) })
		}
	}
	err := walks.Wait()
	if err == nil || ctx.Err() != nil {
		return err
	}
	r.Log.Info("listing the buckets, since no peer walks its drive", "cause", err)
	return peer.ListWrites(ctx, r.since, func(writes []minio.Write) error { return visit(page{Writes: writes}) })
}

func (r *rejoin) walk(ctx context.Context, set minio.Set, visit func(page) error) error {
	others := slices.DeleteFunc(minio.PlacesOf(r.tenant.Pools, r.pool), func(p minio.Place) bool { return p.Set != set || p.Pod == r.Pod })
	others = slices.CompactFunc(others, func(a, b minio.Place) bool { return a.Pod == b.Pod })
	place, found := first(ctx, agentWait, others, func(ctx context.Context, place minio.Place) (minio.Place, bool) {
		_, err := r.peers.ask(ctx, place.Pod, question{Drive: place.Drive})
		return place, err == nil
	})
	if !found {
		return errNoAgent
	}
	return r.peers.walkOn(ctx, place, r.since, visit)
}
