package minio

import (
	"bytes"
	"errors"

	"github.com/tinylib/msgp/msgp"
)

const (
	// xlPrefix begins format 1.3, which MinIO has written since 2021.
	xlPrefix            = "XL2 \x01\x00\x03\x00"
	xlDeleteType        = 2
	xlFreeVersionFlag   = 1
	xlFirstHeaderFormat = 2
	xlLastHeaderFormat  = 3
)

var errUnknownMeta = errors.New("xl.meta has an unknown format")

// version is what xl.meta says of one version in its index.
type version struct {
	modTime int64
	marker  bool
}

// entry is a version with the bytes that tell more.
type entry struct {
	version
	header, id, body []byte
}

// indexOf returns the part of an xl.meta that lists the versions, or nil for another format.
func indexOf(file []byte) []byte {
	body, found := bytes.CutPrefix(file, []byte(xlPrefix))
	if !found {
		return nil
	}
	return (&packed{rest: body}).bytes()
}

func parseVersions(file []byte) (versions []version, _ error) {
	entries, err := parseIndex(indexOf(file))
	for _, e := range entries {
		versions = append(versions, e.version)
	}
	return versions, err
}

// parseIndex leaves out free versions, which only remind MinIO to clean up a tier.
func parseIndex(data []byte) ([]entry, error) {
	index := packed{rest: data}
	headerFormat, _, count := index.number(), index.number(), index.number()
	if index.err != nil || headerFormat < xlFirstHeaderFormat || headerFormat > xlLastHeaderFormat {
		return nil, errUnknownMeta
	}
	var entries []entry
	for range count {
		e := entry{header: index.bytes(), body: index.bytes()}
		var header packed
		_, header.rest, header.err = msgp.ReadArrayHeaderBytes(e.header)
		id, modTime, _, kind, flags := header.bytes(), header.number(), header.bytes(), header.number(), header.number()
		if index.err != nil || header.err != nil {
			return nil, errUnknownMeta
		}
		if flags&xlFreeVersionFlag == 0 {
			e.id, e.version = id, version{modTime, kind == xlDeleteType}
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// packed reads MessagePack values in turn, and keeps the first error.
type packed struct {
	rest []byte
	err  error
}

func (p *packed) bytes() (value []byte) {
	if p.err == nil {
		value, p.rest, p.err = msgp.ReadBytesZC(p.rest)
	}
	return value
}

func (p *packed) number() (value int64) {
	if p.err == nil {
		value, p.rest, p.err = msgp.ReadInt64Bytes(p.rest)
	}
	return value
}
