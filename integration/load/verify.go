package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/minio/minio-go/v7"
)

// Verify lists and reads every key and version through client, which may have
// newer credentials, and then checks the whole history. The load may be running.
func (l *Load) Verify(ctx context.Context, client *minio.Client) error {
	err := l.Via(client).readAll(ctx, false)
	return errors.Join(l.check(l.history.snapshot()), err)
}

// VerifyUnhealed is Verify for a tenant that cannot heal yet. Its reads may meet the quirks that the traffic's may.
func (l *Load) VerifyUnhealed(ctx context.Context, client *minio.Client) error {
	err := l.Via(client).readAll(ctx, true)
	return errors.Join(l.check(l.history.snapshot()), err)
}

// VerifyStored is Verify without a judgement of what the running traffic read. It is
// for a tenant whose servers restarted with no barrier, and so served with half their drives.
func (l *Load) VerifyStored(ctx context.Context, client *minio.Client) error {
	err := l.Via(client).readAll(ctx, false)
	return errors.Join(l.check(slices.DeleteFunc(l.history.snapshot(), func(o operation) bool { return o.underLoad })), err)
}

func (l *Load) check(history []operation) error {
	l.mu.Lock()
	absences := l.absences
	l.mu.Unlock()
	met, err := check(history, absences, checkLimit)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.quirks = met
	return err
}

// readAll lists before it reads, because a read can make MinIO heal what a listing would have missed.
func (l *Load) readAll(ctx context.Context, underLoad bool) error {
	if l.history.acknowledged() == 0 {
		return errors.New("no write was acknowledged, so there is nothing to verify")
	}
	var listings, reads []call
	read := func(key *Key, v version) {
		reads = append(reads, func(ctx context.Context) error {
			if _, err := l.get(ctx, key, v, underLoad); err != nil {
				return fmt.Errorf("%w, after%s", err, lastWrites(l.history.snapshot(), register{key, v.write}))
			}
			return nil
		})
	}
	for _, f := range l.allFolders() {
		listings = append(listings, func(ctx context.Context) error { return l.list(ctx, f, underLoad) })
		if f.bucket == Versioned {
			listings = append(listings, func(ctx context.Context) error { return l.listVersions(ctx, f, underLoad) })
		}
		for _, key := range f.allKeys() {
			read(key, version{})
			for _, v := range key.dataVersions() {
				read(key, v)
			}
		}
	}
	all := func(calls []call) error {
		return each(ctx, len(calls), func(ctx context.Context, i int) error { return calls[i](ctx) })
	}
	return errors.Join(all(listings), all(reads))
}
