//go:build long

package operator

import "testing"

func TestLongEveryPredictionComesTrue(t *testing.T) { tryPredictions(t) }
