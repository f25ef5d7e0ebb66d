package load

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/minio/minio-go/v7"
)

// An object's size is one of these plus the number of the write that made it, so
// that even a listing tells which write it shows. MinIO keeps small objects inside
// their metadata, and large ones in files of their own.
const (
	smallObject = 4 << 10
	largeObject = 150 * smallObject
	// fullPart is the least that S3 allows for any part but the last.
	fullPart = 5 << 20
)

const (
	tagName      = "write"
	metadataName = "Origin"
	contentType  = "application/x-lockstep-load"
)

// folder is a set of keys that are listed together.
type folder struct {
	bucket Bucket
	prefix string

	mu   sync.Mutex
	keys []*Key
}

// Key is the name of an object, and what the load knows of its writes.
type Key struct {
	Bucket Bucket
	Name   string

	mu sync.Mutex
	// writes numbers the key's puts, deletes and changes of tags, from 1.
	writes int
	// stored says that a put was acknowledged.
	stored   bool
	versions []version
}

// version is a version or delete marker whose making was acknowledged.
type version struct {
	write  int
	id     string
	marker bool
}

func (w *workload) newFolder(bucket Bucket) *folder {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := &folder{bucket: bucket, prefix: fmt.Sprintf("%s/%d/", w.prefix, len(w.folders))}
	w.folders = append(w.folders, f)
	return f
}

func (w *workload) allFolders() []*folder {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.folders)
}

func (f *folder) newKeys(n int) []*Key {
	f.mu.Lock()
	defer f.mu.Unlock()
	for range n {
		f.keys = append(f.keys, &Key{Bucket: f.bucket, Name: f.prefix + strconv.Itoa(len(f.keys))})
	}
	return slices.Clone(f.keys[len(f.keys)-n:])
}

func (f *folder) allKeys() []*Key {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.keys)
}

func (k *Key) String() string { return string(k.Bucket) + "/" + k.Name }

func (k *Key) nextWrite() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writes++
	return k.writes
}

func (k *Key) acknowledge(v version) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stored = k.stored || !v.marker
	if k.Bucket == Versioned {
		k.versions = append(k.versions, v)
	}
}

func (k *Key) wasStored() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.stored
}

func (k *Key) allVersions() []version {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.versions)
}

func (k *Key) dataVersions() []version {
	return slices.DeleteFunc(k.allVersions(), func(v version) bool { return v.marker })
}

// writeOf returns the number of the write that makes an object of that size.
func writeOf(size int64) int { return int(size % smallObject) }

// content follows from the key and the size, so a reader can check it without having seen the write.
func (k *Key) content(size int64) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(k.origin(size)))).Read(data) // It never fails.
	return data
}

func (k *Key) origin(size int64) string { return fmt.Sprintf("%v:%d", k, size) }

// damage says what is wrong with an object that was read, whichever write made it.
func (k *Key) damage(info minio.ObjectInfo, data []byte) Fault {
	size := int64(len(data))
	switch {
	case writeOf(size) == 0 || !bytes.Equal(data, k.content(size)):
		return Corrupt
	case info.ContentType != contentType || !maps.Equal(info.UserMetadata, map[string]string{metadataName: k.origin(size)}):
		return WrongMetadata
	}
	return ""
}

func tagsOf(write int) map[string]string { return map[string]string{tagName: strconv.Itoa(write)} }
