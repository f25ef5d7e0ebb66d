package heal

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tinylib/msgp/msgp"

	"lockstep.local/lockstep/agent/drives"
	"lockstep.local/lockstep/internal/catchup"
	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

// file is an xl.meta: the tags of each version, by its number.
type file struct {
	tags    map[byte]string
	inode   int
	written time.Time
	// nullTime is that of version 0, which is the null version.
	nullTime int64
}

// erasureSet stands in for one pool's drives, its MinIO, gossip and the API server.
type erasureSet struct {
	t       *testing.T
	pools   protocol.Pools
	needed  int
	healers map[string]*Healer
	// oldPods have no agent that can catch up.
	oldPods []string
	// readTime is how long a drive takes over each question.
	readTime time.Duration
	// healTime is how long MinIO takes over each heal.
	healTime time.Duration

	mu       sync.Mutex
	files    []map[string]*file
	inodes   int
	nullTime int64
	asked    int
	heals    []minio.HealTarget
	statuses map[string]string
	requests map[string]chan string
	// cut names a pod that gossip does not reach.
	cut string
}

func newErasureSet(t *testing.T, servers, perServer, parity int, oldPods ...string) *erasureSet {
	size := servers * perServer
	e := &erasureSet{
		t: t, pools: protocol.Pools{{StatefulSet: "a", Servers: servers, Drives: perServer, SetSize: size, Parity: parity}}, needed: size - parity, oldPods: oldPods,
		healers: map[string]*Healer{}, statuses: map[string]string{}, requests: map[string]chan string{},
	}
	for range size {
		e.files = append(e.files, map[string]*file{})
	}
	for _, name := range e.pools.Members() {
		e.requests[name] = make(chan string, 1)
		e.healers[name] = New(Config{Pod: name, API: pod{e, name}, Drives: pod{e, name}, Log: slog.New(slog.DiscardHandler), Send: func(to string, message []byte) bool {
			e.mu.Lock()
			cut := e.cut == to
			e.mu.Unlock()
			if !cut {
				e.healers[to].Receive(t.Context(), message)
			}
			return true
		}})
	}
	for name, h := range e.healers {
		h.Started(Server{Pools: e.pools, Dial: func() (Admin, error) { return pod{e, name}, nil }})
		go h.Run(t.Context())
	}
	return e
}

// write sets a version's tags on all drives but those of the pod that is away.
func (e *erasureSet) write(key string, version byte, tags, away string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, place := range minio.PlacesOf(e.pools, 0) {
		if place.Pod != away {
			e.put(place.Position, key, version, tags)
		}
	}
}

func (e *erasureSet) put(position int, key string, version byte, tags string) {
	e.inodes++
	next := &file{tags: map[byte]string{}, inode: e.inodes, written: time.Now()}
	if old := e.files[position][key]; old != nil {
		maps.Copy(next.tags, old.tags)
		next.nullTime = old.nullTime
	}
	if version == 0 {
		next.nullTime = e.nullTime
	}
	next.tags[version], e.files[position][key] = tags, next
}

// ask sends every agent a request, as the operator does.
func (e *erasureSet) ask(since time.Time) {
	synctest.Wait()
	var walk catchup.Walk
	for _, place := range minio.PlacesOf(e.pools, 0) {
		walk.Whole = walk.Whole.With(place.Position)
		if !slices.Contains(e.oldPods, place.Pod) {
			walk.Agents = walk.Agents.With(place.Position)
		}
	}
	for name := range e.healers {
		if !slices.Contains(e.oldPods, name) {
			e.requests[name] <- catchup.Encode(catchup.Request{
				Version: catchup.Version, ID: time.Now().String(), Start: e.status(name).Start, Since: since, Issued: time.Now(), Walks: []catchup.Walk{walk},
			})
		}
	}
	time.Sleep(10 * time.Minute)
}

func (e *erasureSet) status(name string) catchup.Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	said, _ := catchup.StatusOf(map[string]string{catchup.StatusAnnotation: e.statuses[name]})
	return said
}

type pod struct {
	*erasureSet
	name string
}

func (p pod) position(drive int) int {
	return minio.SlotOf(p.pools, 0, slices.Index(p.pools.Members(), p.name), drive).Position
}

func (p pod) WatchAnnotations(ctx context.Context, deliver func(map[string]string)) error {
	select {
	case request := <-p.requests[p.name]:
		deliver(map[string]string{catchup.RequestAnnotation: request})
	case <-ctx.Done():
	}
	return nil
}

func (p pod) SetAnnotation(_ context.Context, _, value string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.statuses[p.name] = value
	return nil
}

func (p pod) Changed(_ context.Context, drive int, since time.Time, _ bool, visit func(drives.Object) error) error {
	p.mu.Lock()
	files := maps.Clone(p.files[p.position(drive)])
	p.mu.Unlock()
	for key, f := range files {
		if f.written.Before(since) {
			continue
		}
		if err := visit(drives.Object{Bucket: "b", Key: key}); err != nil {
			return err
		}
	}
	return nil
}

func (p pod) Read(_ context.Context, drive int, objects []drives.Object, visit func(drives.Copy)) error {
	time.Sleep(p.readTime)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked++
	for _, o := range objects {
		found := drives.Copy{}
		if f := p.files[p.position(drive)][o.Key]; f != nil {
			found = drives.Copy{File: fmt.Sprint(f.inode), Meta: p.encode(f), Written: f.written}
		}
		visit(found)
	}
	return nil
}

func (e *erasureSet) encode(f *file) []byte {
	meta := []byte{3, 3, byte(len(f.tags))}
	for _, version := range slices.Sorted(maps.Keys(f.tags)) {
		modified := int64(version)
		if version == 0 {
			modified = f.nullTime
		}
		header := msgp.AppendBytes(msgp.AppendArrayHeader(nil, 5), []byte{version})
		header = append(msgp.AppendBytes(msgp.AppendInt64(header, modified), []byte(f.tags[version])), 1, 0)
		body := msgp.AppendMapHeader(msgp.AppendString(msgp.AppendMapHeader(nil, 1), "V2Obj"), 2)
		body = msgp.AppendInt(msgp.AppendString(body, "EcM"), e.needed)
		body = msgp.AppendMapStrStr(msgp.AppendString(body, "MetaUsr"), map[string]string{"X-Amz-Tagging": f.tags[version]})
		meta = msgp.AppendBytes(msgp.AppendBytes(meta, header), body)
	}
	return meta
}

// SetAside fails the test if a version that could be read no longer can.
func (p pod) SetAside(_ context.Context, drive int, outdated []drives.Outdated) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range outdated {
		f := p.files[p.position(drive)][o.Key]
		if f == nil || fmt.Sprint(f.inode) != o.File {
			continue
		}
		delete(p.files[p.position(drive)], o.Key)
		for version := range f.tags {
			if len(p.holders(o.Key, version)) == p.needed-1 {
				p.t.Errorf("version %d of %s is lost", version, o.Key)
			}
		}
	}
	return nil
}

func (p pod) Discard(_ context.Context, drive int, superseded []drives.Superseded) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range superseded {
		if f := p.files[p.position(drive)][s.Key]; f != nil && fmt.Sprint(f.inode) == s.File {
			delete(p.files[p.position(drive)], s.Key)
		}
	}
	return nil
}

func (p pod) LastWrite(_ context.Context, drive int) (last time.Time, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.files[p.position(drive)] {
		if f.written.After(last) {
			last = f.written
		}
	}
	return last, nil
}

func (e *erasureSet) holders(key string, version byte) (positions []int) {
	for position, files := range e.files {
		if f := files[key]; f != nil {
			if _, has := f.tags[version]; has {
				positions = append(positions, position)
			}
		}
	}
	return positions
}

// reads returns the tags that a client gets, which are those of the first drive that has the version.
func (e *erasureSet) reads(key string, version byte) string {
	return e.files[e.holders(key, version)[0]][key].tags[version]
}

// StartHeal fills in missing versions and, like MinIO, never looks at tags.
func (p pod) StartHeal(_ context.Context, target minio.HealTarget) (minio.HealRun, error) {
	time.Sleep(p.healTime)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heals = append(p.heals, target)
	for _, files := range p.files {
		for key, f := range files {
			if key != target.Key && (target.Exact || !strings.HasPrefix(key, target.Key)) {
				continue
			}
			for version := range f.tags {
				holders := p.holders(key, version)
				for position := range p.files {
					if len(holders) >= p.needed && !slices.Contains(holders, position) {
						p.put(position, key, version, p.files[holders[0]][key].tags[version])
					}
				}
			}
		}
	}
	return minio.HealRun{Finished: true}, nil
}

func (p pod) PollHeal(_ context.Context, run minio.HealRun) (minio.HealRun, error) { return run, nil }
func (p pod) StopHeal(context.Context, minio.HealTarget) error                     { return nil }
func (p pod) SkipsHealing(context.Context, int) (bool, error)                      { return false, nil }

func (p pod) Copies(_ context.Context, _ minio.Set, _, key string) (map[int][]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := map[int][]byte{}
	for position, files := range p.files {
		if files[key] != nil {
			found[position] = p.encode(files[key])
		}
	}
	return found, nil
}

func (p pod) Stat(ctx context.Context, _, key string, _ minio.Version) error {
	_, err := p.StartHeal(ctx, minio.HealTarget{Key: key, Exact: true})
	return err
}

func (p pod) ListenForUploads(context.Context) (iter.Seq[minio.Write], error) {
	return nil, minio.ErrLockedOut
}

func (p pod) WatchHeals(context.Context, string, func(minio.Healed)) error { return minio.ErrLockedOut }
