package minio

import (
	"errors"
	"strings"

	"github.com/tinylib/msgp/msgp"
)

// storedVersion is what matters to a drain of one version in a drive's xl.meta.
type storedVersion struct {
	// id is zero for the null version, which is the only one without versioning.
	id       [16]byte
	modified int64
	etag     string
	marker   bool
	// free says that this is MinIO's note to clean up a remote tier, which no client sees.
	free            bool
	tagged, expires bool
	// storedOtherBytes says that its parts are compressed or encrypted.
	storedOtherBytes bool
}

func (v storedVersion) null() bool { return v.id == [16]byte{} }

// readStoredVersions decodes an xl.meta. It fails on a format that it does not know.
func readStoredVersions(file []byte) ([]storedVersion, error) {
	bodies, err := versionBodies(file)
	versions := make([]storedVersion, len(bodies))
	for i, body := range bodies {
		err = errors.Join(err, eachField(body, versions[i].readField))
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

func (v *storedVersion) readField(name string, value []byte) error {
	if msgp.IsNil(value) || (name != "V1Obj" && name != "V2Obj" && name != "DelObj") {
		return nil
	}
	v.marker = name == "DelObj"
	return eachField(value, v.readObjectField)
}

func (v *storedVersion) readObjectField(name string, value []byte) (err error) {
	switch {
	case msgp.IsNil(value):
	case name == "ID":
		_, err = msgp.ReadExactBytes(value, v.id[:])
	case name == "MTime":
		v.modified, _, err = msgp.ReadInt64Bytes(value)
	case name == "MetaSys":
		err = eachField(value, v.readSystemMetadata)
	case name == "MetaUsr", name == "Meta":
		err = eachField(value, v.readUserMetadata)
	}
	return err
}

func (v *storedVersion) readSystemMetadata(name string, _ []byte) error {
	switch strings.ToLower(name) {
	case "x-minio-internal-free-version":
		v.free = true
	case "x-minio-internal-compression", "x-minio-internal-encrypted-multipart":
		v.storedOtherBytes = true
	}
	return nil
}

func (v *storedVersion) readUserMetadata(name string, value []byte) error {
	text, _, err := msgp.ReadStringBytes(value)
	switch name {
	case "X-Amz-Tagging":
		v.tagged = text != ""
	case "expires":
		v.expires = text != ""
	case "etag":
		v.etag = text
	}
	return err
}
