//go:build integration

// Package integration tests Lockstep on a real cluster, one file for each task
// of a user. Run it with "make cluster-test".
package integration

import (
	"testing"

	"lockstep.local/lockstep/integration/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
