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

// parseVersions leaves out free versions, which only remind MinIO to clean up a tier.
func parseVersions(data []byte) ([]version, error) {
	body, found := bytes.CutPrefix(data, []byte(xlPrefix))
	if !found {
		return nil, errUnknownMeta
	}
	file := packed{rest: body}
	index := packed{rest: file.bytes()}
	headerFormat, _, count := index.number(), index.number(), index.number()
	if index.err != nil || headerFormat < xlFirstHeaderFormat || headerFormat > xlLastHeaderFormat {
		return nil, errUnknownMeta
	}
	var versions []version
	for range count {
		var header packed
		_, header.rest, header.err = msgp.ReadArrayHeaderBytes(index.bytes())
		_, modTime, _, kind, flags := header.bytes(), header.number(), header.bytes(), header.number(), header.number()
		index.bytes()
		if index.err != nil || header.err != nil {
			return nil, errUnknownMeta
		}
		if flags&xlFreeVersionFlag == 0 {
			versions = append(versions, version{modTime, kind == xlDeleteType})
		}
	}
	return versions, nil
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
