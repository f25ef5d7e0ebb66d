package main

import (
	"testing"
	"time"
)

func TestMonitoringInterval(t *testing.T) {
	for text, want := range map[string]time.Duration{"": 0, "5": 5 * time.Minute, " 2\n": 2 * time.Minute, "0": -1, "-1": -1, "5m": -1, "99999999999": -1} {
		if got, err := monitoringInterval(text); (err != nil) != (want < 0) || (err == nil && got != want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}
