package heal

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/minio"
)

const (
	// attempts is how often an object is healed and compared before it counts as failed. A comparison may cross a client's write.
	attempts = 6
	// healAtOnce is how many objects are healed before the rest are compared again, since other agents heal them too.
	healAtOnce = 8
	// An agent whose remaining objects are all left to others compares them again after a wait that grows between these.
	firstTurnWait, longestTurnWait = 50 * time.Millisecond, time.Second
)

// settle brings all drives to agree on the objects.
func (s *setJob) settle(ctx context.Context, objects []drives.Object) error {
	if s.Agents == s.Whole {
		return s.settleTogether(ctx, objects)
	}
	// What a drive without an agent holds costs a call to MinIO for each object, so none is compared twice before its heal.
	for few := range slices.Chunk(objects, healAtOnce) {
		if err := s.settleTogether(ctx, few); err != nil {
			return err
		}
	}
	return nil
}

func (s *setJob) settleTogether(ctx context.Context, objects []drives.Object) error {
	claims := &s.peers.claims
	claims.set(objects, wanted)
	defer claims.set(objects, unclaimed)
	for wait, newClaims := firstTurnWait, true; len(objects) > 0; newClaims = false {
		compared, err := s.compare(ctx, objects, time.Time{})
		if err != nil {
			return err
		}
		var alike, now, later []drives.Object
		for _, c := range compared {
			switch {
			case c.identical():
				s.count(c.judge(s.size))
				alike = append(alike, c.Object)
			case len(now) < healAtOnce && s.hasTurn(c, newClaims):
				now = append(now, c.Object)
			default:
				later = append(later, c.Object)
			}
		}
		claims.set(alike, unclaimed)
		switch objects = later; {
		case now != nil:
			claims.set(now, healing)
			err, wait = s.repair(ctx, now), firstTurnWait
			claims.set(now, unclaimed)
		case later != nil:
			err, wait = sleep(ctx, wait), min(2*wait, longestTurnWait)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// repair has MinIO heal the objects. A drive that is then still wrong has missed
// a tag or a lock, and its copy is set aside for the next heal to build again.
func (s *setJob) repair(ctx context.Context, objects []drives.Object) error {
	if s.Agents == s.Whole {
		if err := s.clearOutgrown(ctx, objects); err != nil {
			return err
		}
	}
	before := map[drives.Object]copies{}
	for attempt := 1; len(objects) > 0; attempt++ {
		sound, err := s.heal(ctx, objects)
		if err != nil {
			return err
		}
		compared, err := s.compare(ctx, objects, s.began)
		if err != nil {
			return err
		}
		objects = nil
		outdated := make([][]drives.Outdated, len(s.places))
		for _, c := range compared {
			v := c.judge(s.size)
			if s.conclude(c, v, sound[c.Object], attempt) {
				continue
			}
			objects = append(objects, c.Object)
			for i, earlier := range before[c.Object].on {
				// A copy that is the same file after another heal is no write in flight. Each heal writes a garbled one anew.
				file := c.on[i].File
				same := file == earlier.File || (earlier.Garbled && c.on[i].Garbled && earlier.Exact == c.on[i].Exact)
				if v.wrong[i] && file != "" && same && sound[c.Object] && v.rebuildable() {
					outdated[i] = append(outdated[i], drives.Outdated{Object: c.Object, File: file})
				}
			}
			before[c.Object] = c
		}
		if err := s.setAside(ctx, outdated); err != nil {
			return err
		}
	}
	return nil
}

// clearOutgrown sets aside the copies that a heal would garble, or has garbled. None of them holds anything that MinIO can use.
func (s *setJob) clearOutgrown(ctx context.Context, objects []drives.Object) error {
	compared, err := s.compare(ctx, objects, s.began)
	if err != nil {
		return err
	}
	outgrown := make([][]drives.Outdated, len(s.places))
	for _, c := range compared {
		v, large := c.judge(s.size), slices.ContainsFunc(c.on, func(d digest) bool { return d.Large })
		for i, d := range c.on {
			// A copy without a version from before the catch-up is a write in flight.
			if large && d.OnlyNull && (!d.Large || d.Garbled) && len(d.Versions) > 0 && v.lacking[i] && v.rebuildable() {
				outgrown[i] = append(outgrown[i], drives.Outdated{Object: c.Object, File: d.File})
			}
		}
	}
	return s.setAside(ctx, outgrown)
}

// conclude counts the object and returns true, unless it gets another attempt.
func (s *setJob) conclude(c copies, v verdict, sound bool, attempt int) bool {
	switch {
	case c.opaque() && !sound && attempt < attempts:
		return false
	case c.opaque() && !sound:
	case v.right == len(c.on), v.readsRight() && (!v.rebuildable() || attempt == attempts):
		s.status.Healed++
		s.count(v)
		return true
	case attempt < attempts:
		return false
	case c.SettingsOf() != "":
		// MinIO keeps a bucket's settings in memory, and heals them when it next reads them, within a quarter of an hour.
		s.count(v)
		return true
	}
	s.status.Failed++
	s.found.Unread++
	return true
}

// count notes which drives hold an object. One without a shard is deleted by now, or is only a delete marker.
func (s *setJob) count(v verdict) {
	spread := minio.Spread{Needed: v.needed}
	for i, place := range s.places {
		if !v.lacking[i] {
			spread.Holders = spread.Holders.With(place.Position)
		}
	}
	if spread.Needed > 0 {
		s.found.Spreads[spread]++
	}
}

// compare returns the objects' copies, with the versions from before that time.
func (s *setJob) compare(ctx context.Context, objects []drives.Object, before time.Time) ([]copies, error) {
	all := make([]copies, len(objects))
	for i, o := range objects {
		all[i] = copies{o, make([]digest, len(s.places))}
		if err := s.inspect(ctx, all[i], before); err != nil {
			return nil, err
		}
	}
	return all, s.askAgents(func(place int) error {
		digests, err := s.peers.ask(ctx, s.places[place].Pod, question{Drive: s.places[place].Drive, Objects: objects, Before: before})
		for i, d := range digests {
			all[i].on[place] = d
		}
		return err
	})
}

// inspect fills in, through MinIO, the drives whose pods have no agent that could tell.
func (s *setJob) inspect(ctx context.Context, c copies, before time.Time) error {
	if s.Agents == s.Whole {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := s.admin.Copies(ctx, s.set, c.Bucket, c.Key)
	for i, place := range s.places {
		if meta, has := found[place.Position]; has && !s.Agents.Has(place.Position) {
			c.on[i] = digestOf(drives.Copy{Meta: meta}, before)
		}
	}
	return err
}

func (s *setJob) setAside(ctx context.Context, outdated [][]drives.Outdated) error {
	return s.askAgents(func(place int) (err error) {
		if outdated[place] != nil {
			_, err = s.peers.ask(ctx, s.places[place].Pod, question{Drive: s.places[place].Drive, Outdated: outdated[place]})
		}
		return err
	})
}

// askAgents asks the pods side by side, and about each pod's drives in turn.
func (s *setJob) askAgents(ask func(place int) error) error {
	byPod := map[string][]int{}
	for i, place := range s.places {
		if s.Agents.Has(place.Position) {
			byPod[place.Pod] = append(byPod[place.Pod], i)
		}
	}
	var pods errgroup.Group
	for _, places := range byPod {
		pods.Go(func() error {
			for _, place := range places {
				if err := ask(place); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return pods.Wait()
}
