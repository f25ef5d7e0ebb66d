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

// readStoredVersions decodes an xl.meta. It fails on a format that it does not know.
func readStoredVersions(file []byte) ([]storedVersion, error) {
	bodies, err := versionBodies(file)
	versions := make([]storedVersion, len(bodies))
	for i, body := range bodies {
		var v Version
		err = errors.Join(err, eachField(body, v.readField))
		versions[i] = v.storedVersion
	}
	return versions, err
}

// versionBodies also knows the formats from before late 2021, which stay until a key is written again.
func versionBodies(file []byte) (bodies [][]byte, _ error) {
	if len(file) < len(xlPrefix) {
		return nil, errUnknownMeta
	}
	format, rest := string(file[:len(xlPrefix)]), packed{rest: file[len(xlPrefix):]}
	switch format {
	case "XL2 1   ", "XL2 \x01\x00\x00\x00":
		return listedBodies(rest.rest)
	case "XL2 \x01\x00\x01\x00", "XL2 \x01\x00\x02\x00":
		return listedBodies(rest.bytes())
	case xlPrefix:
		entries, err := parseIndex(rest.bytes())
		for _, entry := range entries {
			bodies = append(bodies, entry.body)
		}
		return bodies, err
	}
	return nil, errUnknownMeta
}

func listedBodies(data []byte) (bodies [][]byte, _ error) {
	err := eachField(data, func(name string, list []byte) error {
		if name != "Versions" {
			return nil
		}
		count, list, err := msgp.ReadArrayHeaderBytes(list)
		for ; count > 0 && err == nil; count-- {
			bodies = append(bodies, list)
			list, err = msgp.Skip(list)
		}
		return err
	})
	return bodies, err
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
