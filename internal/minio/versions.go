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

// Version is what one drive's xl.meta says of a version of an object.
type Version struct {
	// Header is the same on all drives that agree on everything.
	Header   []byte
	ID       []byte
	Modified time.Time
	// Needed is how many shards rebuild it, or 0 for a delete marker.
	Needed int
	// Inline says that its shard is in the xl.meta itself.
	Inline bool
	// Attributes holds its tags and locks. A client changes those without changing
	// Modified, so MinIO's heal does not see that a drive has missed them, and a
	// read gives those of the first drive that answers.
	Attributes string
}

// IsNull reports whether it is the version that a write without versioning replaces.
func (v Version) IsNull() bool {
	return !slices.ContainsFunc(v.ID, func(b byte) bool { return b != 0 })
}

// ParseVersions reads the part of an xl.meta that lists the versions.
func ParseVersions(index []byte) ([]Version, error) {
	entries, err := parseIndex(index)
	if err != nil {
		return nil, err
	}
	versions := make([]Version, len(entries))
	for i, e := range entries {
		versions[i] = Version{Header: e.header, ID: e.id, Modified: time.Unix(0, e.modTime)}
		if err := versions[i].parseBody(e.body); err != nil {
			return nil, err
		}
	}
	return versions, nil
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
	case name == "MetaSys" && !msgp.IsNil(value):
		err = eachField(value, func(name string, _ []byte) error {
			v.Inline = v.Inline || name == "x-minio-internal-inline-data"
			return nil
		})
	case name == "MetaUsr" && !msgp.IsNil(value):
		attributes := map[string]string{}
		err = eachField(value, func(name string, value []byte) error {
			text, _, err := msgp.ReadStringBytes(value)
			// Taking the tags off leaves an empty value.
			name = strings.ToLower(name)
			if text != "" && (name == "x-amz-tagging" || strings.HasPrefix(name, "x-amz-object-lock-")) {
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
