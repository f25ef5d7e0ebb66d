package heal

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/catchup"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

// batchSize keeps a question to a peer near 100 KiB with the longest keys.
const batchSize = 100

// job is one request being carried out.
type job struct {
	Config
	peers   *peers
	server  Server
	request catchup.Request
	began   time.Time
	status  catchup.Status
	// show hands the status on.
	show func()
}

// run fails only when ctx ends.
func (j *job) run(ctx context.Context) error {
	found := map[int]minio.Audit{}
	for _, walk := range j.request.Walks {
		s := &setJob{job: j, Walk: walk, folders: map[drives.Object]int{}}
		if err := j.persist(ctx, func() error { return s.run(ctx) }); err != nil {
			return err
		}
		found[walk.Drive] = s.found
	}
	j.status.Done, j.status.Found = true, found
	j.show()
	return nil
}

// persist tries until it works, and meanwhile shows why it does not.
func (j *job) persist(ctx context.Context, try func() error) error {
	for delay := firstRetry; ; delay = min(2*delay, longestRetry) {
		err := try()
		j.status.Problem = ""
		if err == nil || ctx.Err() != nil {
			j.show()
			return ctx.Err()
		}
		j.status.Problem = err.Error()
		j.show()
		if err := sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// setJob is the part of a job that concerns one erasure set.
type setJob struct {
	*job
	catchup.Walk
	admin Admin
	set   minio.Set
	// places are the set's drives that should have every object, in the set's order.
	places []minio.Place
	size   int
	found  minio.Audit
	// folders counts the objects that were healed one by one in each folder.
	folders map[drives.Object]int
}

func (s *setJob) run(ctx context.Context) error {
	if err := s.findPlaces(); err != nil {
		return err
	}
	var err error
	if s.admin, err = s.server.Dial(); err != nil {
		return err
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	skipped, err := s.admin.SkipsHealing(call, s.set.Pool)
	s.found = minio.Audit{Spreads: map[minio.Spread]int64{}, Skipped: skipped}
	if skipped || err != nil {
		return err
	}
	var batch []drives.Object
	flush := func() error {
		// The set's other agents have much the same objects in much the same order.
		rand.Shuffle(len(batch), func(a, b int) { batch[a], batch[b] = batch[b], batch[a] })
		err := s.persist(ctx, func() error { return s.settle(ctx, batch) })
		s.status.Checked, batch = s.status.Checked+int64(len(batch)), nil
		return err
	}
	err = s.Drives.Changed(ctx, s.Drive, s.request.Since, s.request.ForAudit, func(o drives.Object) error {
		batch = append(batch, o)
		if len(batch) < batchSize {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (s *setJob) findPlaces() error {
	list := s.server.Pools
	pool := slices.IndexFunc(list, func(p protocol.Pool) bool { return p.Has(s.Pod) })
	if pool < 0 || s.Drive < 0 || s.Drive >= list[pool].Drives {
		return errors.New("the request names a drive that this server does not have")
	}
	all := minio.PlacesOf(list, pool)
	s.set = all[slices.IndexFunc(all, func(p minio.Place) bool { return p.Pod == s.Pod && p.Drive == s.Drive })].Set
	s.size = list[pool].SetSize
	s.places = slices.DeleteFunc(all, func(p minio.Place) bool { return p.Set != s.set || !s.Whole.Has(p.Position) })
	slices.SortFunc(s.places, func(a, b minio.Place) int { return cmp.Compare(a.Position, b.Position) })
	if len(s.places) == 0 {
		return errors.New("the request names no drive to compare")
	}
	return nil
}
