//go:build long

package operator

import "testing"

func TestTheRecordMayDieWithTheOperator(t *testing.T) { dieAfterEachWrite(t, true) }
