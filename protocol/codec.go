package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Version is the version of every format in this package. A reader refuses a
// later one, so that it never rewrites what it does not wholly understand.
const Version = 1

// Limits, each well above real use.
const (
	MaxMembers        = 1024
	MaxDrives         = 1024
	MaxVarSize        = 60 << 10  // MinIO dies on a line of 64 KiB
	MaxGenerationSize = 192 << 10 // five must fit into a Secret of 1 MiB
	MaxRecordSize     = 256 << 10
	MaxMessageSize    = MaxRecordSize + 72<<10 // Missing may name every member
)

// ErrNewerVersion marks data that a later release wrote. It is intact, and
// must not be treated as lost.
var ErrNewerVersion = errors.New("written by a later release of Lockstep")

type format interface{ Validate() error }

type envelope[T format] struct {
	Version int `json:"version"`
	Body    T   `json:"body"`
}

func encode[T format](kind string, body T, limit int) ([]byte, error) {
	data, err := json.Marshal(envelope[T]{Version, body})
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", kind, err)
	}
	if len(data) > limit {
		return nil, fmt.Errorf("the %s takes %d bytes; the limit is %d", kind, len(data), limit)
	}
	return data, nil
}

func decode[T format](kind string, data []byte, limit int) (T, error) {
	var zero T
	if len(data) > limit {
		return zero, fmt.Errorf("the %s takes %d bytes; the limit is %d", kind, len(data), limit)
	}
	var e envelope[T]
	err := json.Unmarshal(data, &e)
	switch {
	case e.Version > Version:
		return zero, fmt.Errorf("%s of version %d: %w", kind, e.Version, ErrNewerVersion)
	case err != nil || e.Version < 1:
		// The JSON error is left out: it can quote a secret.
		return zero, fmt.Errorf("the %s is malformed", kind)
	}
	if err := e.Body.Validate(); err != nil {
		return zero, fmt.Errorf("invalid %s: %w", kind, err)
	}
	return e.Body, nil
}

// Encode returns the generation as the Secret stores it.
func (g Generation) Encode() ([]byte, error) { return encode("generation", g, MaxGenerationSize) }

// DecodeGeneration reads and validates a generation.
func DecodeGeneration(data []byte) (Generation, error) {
	return decode[Generation]("generation", data, MaxGenerationSize)
}

// Encode returns the record as the ConfigMap and the pod's disk store it.
func (r Record) Encode() ([]byte, error) { return encode("record", r, MaxRecordSize) }

// DecodeRecord reads and validates a record.
func DecodeRecord(data []byte) (Record, error) { return decode[Record]("record", data, MaxRecordSize) }
