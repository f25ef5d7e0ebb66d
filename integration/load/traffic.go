package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// hotKeys is how many keys of a bucket are being overwritten at any time.
	hotKeys = 6
	// folderLife is the number of requests after which the traffic moves on to new
	// keys. That bounds the cost of listings and versions, and it leaves the old keys
	// as they are, so that no later overwrite covers up a loss.
	folderLife = 200
	// uploadEvery is the number of requests between two multipart or slow uploads.
	uploadEvery = 20
	// slowUpload is how long such an upload takes.
	slowUpload = 2 * time.Second
)

// traffic chooses the requests of a running load. One goroutine uses it.
type traffic struct {
	*Load
	hot []*folder
}

type call func(context.Context) error

// send starts request n, and does not wait for it.
func (t *traffic) send(n int) {
	if n%folderLife == 0 {
		t.hot = nil
		for _, bucket := range t.mix.Buckets {
			f := t.newFolder(bucket)
			if bucket != WriteOnce {
				f.newKeys(hotKeys)
			}
			t.hot = append(t.hot, f)
		}
	}
	var request call
	if isWrite(n) {
		request = t.chooseWrite(pick(t.hot))
	} else {
		request = t.chooseRead()
	}
	t.inFlight.Go(func() { t.timed(n, request) })
	if n%uploadEvery == uploadEvery/2 && !t.mix.Brief {
		key := keyToWrite(pick(t.hot))
		t.inFlight.Go(func() { t.upload(key, n/uploadEvery%2 == 0) })
	}
}

// isWrite makes every other request a write, so that an outage of writes alone is timed closely too.
func isWrite(n int) bool { return n%2 == 0 }

func pick[T any](from []T) T { return from[rand.IntN(len(from))] }

func keyToWrite(f *folder) *Key {
	if f.bucket == WriteOnce {
		return f.newKeys(1)[0]
	}
	return pick(f.allKeys())
}

func (t *traffic) chooseWrite(f *folder) call {
	key, size, dice := keyToWrite(f), int64(smallObject), rand.IntN(30)
	switch {
	case dice == 0:
		size = largeObject
	case !key.wasStored():
	case dice <= 5 && t.mix.Deletes:
		return func(ctx context.Context) error { return t.remove(ctx, key) }
	case dice > 25 && t.mix.Tags:
		return func(ctx context.Context) error { return t.retag(ctx, key, anyVersion(key)) }
	}
	return func(ctx context.Context) error { return t.put(ctx, key, size, 0) }
}

// anyVersion returns the zero version in a bucket without versioning.
func anyVersion(key *Key) version {
	if versions := key.dataVersions(); len(versions) > 0 {
		return pick(versions)
	}
	return version{}
}

func (t *traffic) chooseRead() call {
	f := pick(t.hot)
	if rand.IntN(3) == 0 {
		f = pick(t.allFolders())
	}
	stored, dice := slices.DeleteFunc(f.allKeys(), func(k *Key) bool { return !k.wasStored() }), rand.IntN(12)
	switch {
	case dice == 0 && f.bucket == Versioned:
		return func(ctx context.Context) error { return t.listVersions(ctx, f, true) }
	case dice <= 1 || len(stored) == 0:
		return func(ctx context.Context) error { return t.list(ctx, f, true) }
	}
	key, v := pick(stored), version{}
	if dice <= 4 {
		v = anyVersion(key)
	}
	return func(ctx context.Context) error {
		found, err := t.get(ctx, key, v, true)
		if err == nil && !found && (key.Bucket == WriteOnce || v.write != 0) {
			// Nothing deletes these, so the request has failed as well.
			return fmt.Errorf("get %v: not found", register{key, v.write})
		}
		return err
	}
}

// timed sends a request that counts towards the figures of a pause.
func (l *Load) timed(n int, send call) {
	r := request{sent: time.Now(), write: isWrite(n)}
	l.mu.Lock()
	l.open[n] = r.sent
	l.mu.Unlock()

	r.err = within(context.Background(), Timeout, send)
	r.took = time.Since(r.sent)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(l.requests, r)
	delete(l.open, n)
}

// upload is counted apart, since the moment at which it began says nothing about when a pause did.
func (l *Load) upload(key *Key, multipart bool) {
	err := within(context.Background(), slowUpload+Timeout, func(ctx context.Context) error {
		if !multipart {
			return l.put(ctx, key, largeObject, slowUpload)
		}
		upload, err := l.beginUpload(ctx, key, smallObject)
		if err != nil {
			return err
		}
		time.Sleep(slowUpload)
		return l.completeUpload(ctx, upload)
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.uploads.Begun++
	if err != nil {
		l.uploads.Failed++
		l.uploads.LastError = err
	}
}

func within(ctx context.Context, limit time.Duration, send call) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return send(ctx)
}
