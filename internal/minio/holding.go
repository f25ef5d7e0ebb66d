package minio

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lockstep.local/lockstep/protocol"
)

// SystemBucket holds MinIO's own files: users, policies, settings and the metadata of buckets.
const SystemBucket = ".minio.sys"

// Holding is what one pool holds of a key, or of a whole bucket.
type Holding struct {
	// Any says that it holds a version or a delete marker, and Null that one of them has no version ID.
	Any, Null bool
	// Losses is what a drain with every Loss would do to them, even if no client wrote meanwhile.
	Losses []Loss
}

// With returns the sum of both.
func (h Holding) With(other Holding) Holding {
	losses := slices.Concat(h.Losses, other.Losses)
	slices.Sort(losses)
	return Holding{Any: h.Any || other.Any, Null: h.Null || other.Null, Losses: slices.Compact(losses)}
}

// Holding reads a key's xl.meta from every drive. The S3 API merges the pools,
// so it shows neither where an object is nor an older copy in another pool.
func (c *Client) Holding(ctx context.Context, pool int, bucket, key string) (Holding, error) {
	name, isFolder := strings.CutSuffix(key, "/")
	if isFolder {
		name += "__XLDIR__"
	}
	return c.holdingOfAll(ctx, pool, bucket, globEscaper.Replace(name))
}

// SystemHolding is Holding for those of MinIO's own files that nothing could rebuild.
func (c *Client) SystemHolding(ctx context.Context, pool int) (Holding, error) {
	settings, err := c.holdingOfAll(ctx, pool, SystemBucket, "config/**")
	if err != nil {
		return Holding{}, err
	}
	buckets, err := c.holdingOfAll(ctx, pool, SystemBucket, "buckets/*/.metadata.bin")
	return settings.With(buckets), err
}

func (c *Client) holdingOfAll(ctx context.Context, pool int, bucket, pattern string) (Holding, error) {
	archive, err := c.inspectWithQuorum(ctx, bucket, pattern+"/xl.meta")
	if err != nil {
		return Holding{}, err
	}
	holding, err := holdingIn(archive, c.pools[pool])
	if err != nil {
		return Holding{}, fmt.Errorf("read an xl.meta of bucket %s: %w", bucket, err)
	}
	return holding, nil
}

// storedKey is the versions that some drives hold of one key.
type storedKey struct {
	versions   map[storedVersion]bool
	unreadable error
}

func (k *storedKey) add(entry *zip.File) {
	data, err := readEntry(entry)
	var versions []storedVersion
	if err == nil {
		versions, err = readStoredVersions(data)
	}
	if err != nil {
		k.unreadable = err
		return
	}
	if k.versions == nil {
		k.versions = map[storedVersion]bool{}
	}
	for _, v := range versions {
		if !v.free {
			k.versions[v] = true
		}
	}
}

// list fails only if no copy could be read, as the other drives of a set make up for a damaged one.
func (k *storedKey) list() ([]storedVersion, error) {
	if k.versions == nil {
		return nil, k.unreadable
	}
	return slices.Collect(maps.Keys(k.versions)), nil
}

func holdingIn(archive *zip.Reader, pool protocol.Pool) (sum Holding, _ error) {
	// An entry's name is a host, the path of a drive and that of the file. The format.json of each drive shows where its own path ends.
	drives := map[string]bool{}
	for _, entry := range archive.File {
		drive, found := strings.CutSuffix(entry.Name, "/"+SystemBucket+"/format.json")
		drives[drive] = drives[drive] || found
	}
	type places struct{ inside, outside storedKey }
	keys := map[string]*places{}
	for _, entry := range archive.File {
		if !strings.HasSuffix(entry.Name, "/xl.meta") {
			continue
		}
		name, found := pathOnDrive(entry.Name, drives)
		if !found {
			return Holding{}, errors.New("a drive stopped answering")
		}
		if keys[name] == nil {
			keys[name] = &places{}
		}
		if pool.Has(podOf(entry.Name)) {
			keys[name].inside.add(entry)
		} else {
			keys[name].outside.add(entry)
		}
	}
	for name, key := range keys {
		inside, insideErr := key.inside.list()
		outside, outsideErr := key.outside.list()
		if insideErr != nil || outsideErr != nil {
			return Holding{}, errors.Join(insideErr, outsideErr)
		}
		sum = sum.With(holdingOf(inside, outside, strings.HasPrefix(name, SystemBucket+"/")))
	}
	return sum, nil
}

func pathOnDrive(entry string, drives map[string]bool) (string, bool) {
	for i, c := range entry {
		if c == '/' && drives[entry[:i]] {
			return entry[i+1:], true
		}
	}
	return "", false
}

func holdingOf(inside, outside []storedVersion, system bool) (sum Holding) {
	for _, v := range inside {
		replacesNewer := v.IsNull() && slices.ContainsFunc(outside, func(o storedVersion) bool {
			// Servers that start together may each write the same file of MinIO's own, of which only the content counts.
			return o.IsNull() && o.Modified > v.Modified && (!system || o.etag != v.etag)
		})
		// A drain drops a delete marker that is alone in its pool, whatever it hides in another.
		uncovers := v.marker && len(inside) == 1 && !slices.Contains(outside, v) &&
			slices.ContainsFunc(outside, func(o storedVersion) bool { return !o.marker && o.Modified < v.Modified })
		one := Holding{Any: true, Null: v.IsNull()}
		for loss, applies := range map[Loss]bool{
			StaleCopies: replacesNewer || uncovers, LostTags: v.tagged, LostExpires: v.expires, ChangedETags: strings.Contains(v.etag, "-") && v.storedOtherBytes,
		} {
			if applies {
				one.Losses = append(one.Losses, loss)
			}
		}
		sum = sum.With(one)
	}
	return sum
}
