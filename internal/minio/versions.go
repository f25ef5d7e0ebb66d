package minio

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// freeVersion flags the note that a tier still has to delete something. It is no version of the object.
const freeVersion = 1

// Version is what one drive's xl.meta says of a version of an object.
type Version struct {
	// Header is the same on all drives that agree on everything.
	Header   []byte
	ID       []byte
	Modified time.Time
	// Needed is how many shards rebuild it, or 0 for a delete marker.
	Needed int
	// Attributes holds its tags and locks. A client changes those without changing
	// Modified, so MinIO's heal does not see that a drive has missed them, and a
	// read gives those of the first drive that answers.
	Attributes string
}

// ParseVersions reads the part of an xl.meta that lists the versions.
func ParseVersions(meta []byte) ([]Version, error) {
	// The formats of the headers and of the versions come first. Neither has ever moved a field that is read here.
	var numbers [3]uint64
	var err error
	for i := range numbers {
		if numbers[i], meta, err = msgp.ReadUint64Bytes(meta); err != nil {
			return nil, err
		}
	}
	var versions []Version
	for range numbers[2] {
		var header, body []byte
		if header, meta, err = msgp.ReadBytesZC(meta); err != nil {
			return nil, err
		}
		if body, meta, err = msgp.ReadBytesZC(meta); err != nil {
			return nil, err
		}
		v, flags, err := parseHeader(header)
		if err == nil {
			err = v.parseBody(body)
		}
		if err != nil {
			return nil, err
		}
		if flags&freeVersion == 0 {
			versions = append(versions, v)
		}
	}
	return versions, nil
}

// parseHeader reads an array of the ID, the time, a checksum of the body, the type and the flags.
func parseHeader(header []byte) (v Version, flags uint8, err error) {
	v.Header = header
	fields, rest, err := msgp.ReadArrayHeaderBytes(header)
	if err != nil || fields < 5 {
		return v, 0, errors.New("a version's header is of no known format")
	}
	var nanoseconds int64
	if v.ID, rest, err = msgp.ReadBytesZC(rest); err != nil {
		return v, 0, err
	}
	if nanoseconds, rest, err = msgp.ReadInt64Bytes(rest); err != nil {
		return v, 0, err
	}
	for range 2 {
		if rest, err = msgp.Skip(rest); err != nil {
			return v, 0, err
		}
	}
	v.Modified = time.Unix(0, nanoseconds)
	flags, _, err = msgp.ReadUint8Bytes(rest)
	return v, flags, err
}

func (v *Version) parseBody(body []byte) error {
	return eachField(body, func(name string, value []byte) error {
		switch {
		case msgp.IsNil(value):
		case name == "V1Obj":
			return errors.New("a version is of MinIO's first format")
		case name == "V2Obj":
			return eachField(value, v.parseField)
		}
		return nil
	})
}

func (v *Version) parseField(name string, value []byte) (err error) {
	switch {
	case name == "EcM":
		v.Needed, _, err = msgp.ReadIntBytes(value)
	case name == "MetaUsr" && !msgp.IsNil(value):
		attributes := map[string]string{}
		err = eachField(value, func(name string, value []byte) error {
			text, _, err := msgp.ReadStringBytes(value)
			// Taking the tags off leaves an empty value.
			if name = strings.ToLower(name); text != "" && (name == "x-amz-tagging" || strings.HasPrefix(name, "x-amz-object-lock-")) {
				attributes[name] = text
			}
			return err
		})
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			v.Attributes += fmt.Sprintf("%s=%q;", name, attributes[name])
		}
	}
	return err
}

// eachField visits the entries of a map.
func eachField(data []byte, visit func(name string, value []byte) error) error {
	fields, data, err := msgp.ReadMapHeaderBytes(data)
	if err != nil {
		return err
	}
	for range fields {
		name, value, err := msgp.ReadMapKeyZC(data)
		if err != nil {
			return err
		}
		if data, err = msgp.Skip(value); err != nil {
			return err
		}
		if err := visit(string(name), value[:len(value)-len(data)]); err != nil {
			return err
		}
	}
	return nil
}
