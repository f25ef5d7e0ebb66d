package load

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/tags"
)

// write sends one request that changes a key, and records its operations.
func (l *Load) write(ctx context.Context, operations []operation, send func(context.Context) error) error {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	end := l.history.begin(operations...)
	err := send(ctx)
	switch {
	case err == nil:
		end(done)
		return nil
	case connected.Load():
		end(unknown)
	default:
		end(unsent)
	}
	return fmt.Errorf("%s %v: %w", operations[0].verb, operations[0].key, err)
}

// object is the content of one put.
type object struct {
	key        *Key
	write, tag int
	size       int64
}

func (l *Load) newObject(key *Key, size int64) object {
	o := object{key: key, write: key.nextWrite()}
	o.size = size + int64(o.write)
	if l.mix.Tags {
		o.tag = o.write
	}
	return o
}

func (o object) options() minio.PutObjectOptions {
	options := minio.PutObjectOptions{ContentType: contentType, UserMetadata: map[string]string{metadataName: o.key.origin(o.size)}}
	if o.tag != absent {
		options.UserTags = tagsOf(o.tag)
	}
	return options
}

// store records the request that makes the object visible.
func (l *Load) store(ctx context.Context, o object, send func(context.Context) (minio.UploadInfo, error)) error {
	operations := []operation{{register: register{key: o.key}, verb: put, content: o.write, tag: o.tag}}
	if o.key.Bucket == Versioned {
		operations = append(operations, operation{register: register{o.key, o.write}, verb: put, content: o.write, tag: o.tag})
	}
	var info minio.UploadInfo
	err := l.write(ctx, operations, func(ctx context.Context) (err error) {
		info, err = send(ctx)
		return err
	})
	if err == nil {
		o.key.acknowledge(version{write: o.write, id: info.VersionID})
	}
	return err
}

// put spreads the sending of the body over the given time.
func (l *Load) put(ctx context.Context, key *Key, size int64, over time.Duration) error {
	o := l.newObject(key, size)
	var body io.Reader = bytes.NewReader(key.content(o.size))
	if over > 0 {
		body = &trickle{ctx: ctx, body: body, start: time.Now(), perByte: over / time.Duration(o.size)}
	}
	return l.store(ctx, o, func(ctx context.Context) (minio.UploadInfo, error) {
		return l.client.PutObject(ctx, string(key.Bucket), key.Name, body, o.size, o.options())
	})
}

// trickle is a body that comes no faster than perByte allows.
type trickle struct {
	ctx     context.Context
	body    io.Reader
	start   time.Time
	perByte time.Duration
	sent    int
}

func (t *trickle) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	t.sent += n
	select {
	case <-t.ctx.Done():
		return 0, t.ctx.Err()
	case <-time.After(time.Until(t.start.Add(t.perByte * time.Duration(t.sent)))):
		return n, err
	}
}

// Upload is a multipart upload that has begun.
type Upload struct {
	object
	id string
}

func (l *Load) beginUpload(ctx context.Context, key *Key, size int64) (Upload, error) {
	o := l.newObject(key, size)
	id, err := minio.Core{Client: l.client}.NewMultipartUpload(ctx, string(key.Bucket), key.Name, o.options())
	if err != nil {
		return Upload{}, fmt.Errorf("beginning an upload of %v: %w", key, err)
	}
	return Upload{o, id}, nil
}

func (l *Load) completeUpload(ctx context.Context, u Upload) error {
	core, bucket := minio.Core{Client: l.client}, string(u.key.Bucket)
	var parts []minio.CompletePart
	for data := range slices.Chunk(u.key.content(u.size), fullPart) {
		part, err := core.PutObjectPart(ctx, bucket, u.key.Name, u.id, len(parts)+1, bytes.NewReader(data), int64(len(data)), minio.PutObjectPartOptions{})
		if err != nil {
			return fmt.Errorf("sending a part of %v: %w", u.key, err)
		}
		parts = append(parts, minio.CompletePart{PartNumber: part.PartNumber, ETag: part.ETag})
	}
	return l.store(ctx, u.object, func(ctx context.Context) (minio.UploadInfo, error) {
		return core.CompleteMultipartUpload(ctx, bucket, u.key.Name, u.id, parts, minio.PutObjectOptions{})
	})
}

// remove deletes the key, which in a versioned bucket adds a delete marker.
func (l *Load) remove(ctx context.Context, key *Key) error {
	write := key.nextWrite()
	operations := []operation{{register: register{key: key}, verb: remove}}
	if key.Bucket == Versioned {
		operations = append(operations, operation{register: register{key, write}, verb: put, content: write})
	}
	// Only the call for many objects tells the marker's version.
	var result minio.RemoveObjectResult
	err := l.write(ctx, operations, func(ctx context.Context) error {
		if key.Bucket != Versioned {
			return l.client.RemoveObject(ctx, string(key.Bucket), key.Name, minio.RemoveObjectOptions{})
		}
		results, err := l.client.RemoveObjectsWithIter(ctx, string(key.Bucket), slices.Values([]minio.ObjectInfo{{Key: key.Name}}), minio.RemoveObjectsOptions{})
		if err != nil {
			return err
		}
		result.Err = io.ErrUnexpectedEOF
		for result = range results {
			break
		}
		return result.Err
	})
	if err == nil {
		key.acknowledge(version{write: write, id: result.DeleteMarkerVersionID, marker: true})
	}
	return err
}

// retag replaces the tags of a version or, given the zero version, of the key.
func (l *Load) retag(ctx context.Context, key *Key, v version) error {
	tag, target, sent := key.nextWrite(), register{key, v.write}, reading{call: time.Now(), underLoad: true}
	set, err := tags.MapToObjectTags(tagsOf(tag))
	if err != nil {
		return err
	}
	err = l.write(ctx, []operation{{register: target, verb: retag, tag: tag}}, func(ctx context.Context) error {
		return l.client.PutObjectTagging(ctx, string(key.Bucket), key.Name, set, minio.PutObjectTaggingOptions{VersionID: v.id})
	})
	if notFound(err) {
		l.history.saw(sent, operation{register: target, verb: get, content: absent})
		return nil
	}
	return err
}
