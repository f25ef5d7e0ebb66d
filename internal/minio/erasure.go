// Package minio is what Lockstep knows of the MinIO server: its admin API, of
// which this is the only client, and its erasure arithmetic.
package minio

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Variables that shape the erasure code.
const (
	EnvSetDriveCount     = "MINIO_ERASURE_SET_DRIVE_COUNT"
	EnvStandardClass     = "MINIO_STORAGE_CLASS_STANDARD"
	EnvReducedRedundancy = "MINIO_STORAGE_CLASS_RRS"
)

const (
	minSetSize = 2
	maxSetSize = 16
)

// Erasure is what the environment says about the erasure code.
type Erasure struct {
	// setSize is 0, and each parity nil, where MinIO chooses.
	setSize           int
	standard, reduced *int
}

// ParseErasure reads the erasure settings of an environment.
func ParseErasure(getenv func(string) string) (Erasure, error) {
	var e Erasure
	var err error
	if value := strings.TrimSpace(getenv(EnvSetDriveCount)); value != "" {
		if e.setSize, err = strconv.Atoi(value); err != nil || e.setSize < 0 {
			return e, fmt.Errorf("%s must be a number from %d to %d", EnvSetDriveCount, minSetSize, maxSetSize)
		}
	}
	if e.standard, err = parseClass(EnvStandardClass, getenv); err != nil {
		return e, err
	}
	e.reduced, err = parseClass(EnvReducedRedundancy, getenv)
	return e, err
}

func parseClass(name string, getenv func(string) string) (parity *int, err error) {
	if value := strings.TrimSpace(getenv(name)); value != "" {
		digits, ok := strings.CutPrefix(value, "EC:")
		n, err := strconv.Atoi(digits)
		if !ok || err != nil || n < 0 {
			return nil, fmt.Errorf("%s must have the form EC:<parity>, such as EC:2", name)
		}
		parity = &n
	}
	return parity, nil
}

// StorageClass returns the value of EnvStandardClass that sets a parity.
func StorageClass(parity int) string { return "EC:" + strconv.Itoa(parity) }

// SetSize returns how many drives MinIO puts into each erasure set of a pool
// with that many servers and drives per server.
func (e Erasure) SetSize(servers, drives int) (int, error) {
	total := servers * drives
	switch {
	case servers < 1 || drives < 1:
		return 0, errors.New("a pool needs at least one server and one volume per server")
	case total == 1:
		return 1, nil
	case e.setSize != 0:
		if e.setSize < minSetSize || e.setSize > maxSetSize || total%e.setSize != 0 {
			return 0, fmt.Errorf("%s must be from %d to %d and divide the pool's %d drives", EnvSetDriveCount, minSetSize, maxSetSize, total)
		}
		return e.setSize, nil
	}
	// Sets must spread evenly over the leftmost range of the pool's argument.
	spread := servers
	if servers == 1 {
		spread = drives
	}
	for size := maxSetSize; size >= minSetSize; size-- {
		if total%size == 0 && (spread%size == 0 || size%spread == 0) {
			return size, nil
		}
	}
	return 0, fmt.Errorf("MinIO cannot spread %d servers of %d drives evenly over erasure sets of %d to %d drives",
		servers, drives, minSetSize, maxSetSize)
}

// DefaultParity is the parity that MinIO chooses when the first pool has sets of that size.
func DefaultParity(setSize int) int { return min(setSize/2, 4) }

// Parity returns the standard parity of a deployment whose first pool has sets
// of that size. It holds for every pool.
func (e Erasure) Parity(firstSetSize int) int {
	if e.standard != nil {
		return *e.standard
	}
	return DefaultParity(firstSetSize)
}

// CheckParity refuses a parity that erasure sets of that size cannot carry.
func (e Erasure) CheckParity(parity, setSize int) error {
	switch {
	case parity > setSize/2:
		return fmt.Errorf("its erasure sets have %d drives, but the tenant's parity of %d needs at least %d; give it more drives or lower %s",
			setSize, parity, 2*parity, EnvStandardClass)
	case e.reduced == nil:
		return nil
	case setSize > minSetSize && *e.reduced > setSize/2:
		return fmt.Errorf("%s is more than half of its erasure sets of %d drives", EnvReducedRedundancy, setSize)
	case parity > 0 && *e.reduced > parity:
		return fmt.Errorf("%s is more than the standard parity of %d", EnvReducedRedundancy, parity)
	}
	return nil
}

// WithDefault returns e with that standard parity, unless it has its own.
func (e Erasure) WithDefault(parity *int) Erasure {
	if e.standard == nil {
		e.standard = parity
	}
	return e
}

// SetsParity reports whether the standard parity is fixed, whichever pool is the first.
func (e Erasure) SetsParity() bool { return e.standard != nil }
