package load

import (
	"context"
	"errors"
	"slices"

	"github.com/minio/minio-go/v7"
)

// Verify lists and reads every key and version through client, which may have
// newer credentials, and then checks the whole history. The load may be running.
func (l *Load) Verify(ctx context.Context, client *minio.Client) error {
	err := l.Via(client).readAll(ctx)
	return errors.Join(check(l.history.snapshot(), checkLimit), err)
}

// VerifyStored is Verify without a judgement of what the running traffic read. It
// is for a tenant that was treated in a way that Lockstep never would.
func (l *Load) VerifyStored(ctx context.Context, client *minio.Client) error {
	err := l.Via(client).readAll(ctx)
	return errors.Join(check(slices.DeleteFunc(l.history.snapshot(), func(o operation) bool { return o.underLoad }), checkLimit), err)
}

// readAll lists before it reads, because a read can make MinIO heal what a listing would have missed.
func (l *Load) readAll(ctx context.Context) error {
	if l.history.acknowledged() == 0 {
		return errors.New("no write was acknowledged, so there is nothing to verify")
	}
	var listings, reads []call
	read := func(key *Key, v version) {
		reads = append(reads, func(ctx context.Context) error {
			_, err := l.get(ctx, key, v, false)
			return err
		})
	}
	for _, f := range l.allFolders() {
		listings = append(listings, func(ctx context.Context) error { return l.list(ctx, f, false) })
		if f.bucket == Versioned {
			listings = append(listings, func(ctx context.Context) error { return l.listVersions(ctx, f, false) })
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
