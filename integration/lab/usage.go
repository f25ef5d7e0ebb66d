//go:build integration

package lab

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"lockstep.local/lockstep/internal/names"
)

// clockTick is the unit of CPU time in /proc, on every Linux.
const clockTick = 10 * time.Millisecond

// Usage is what a process costs.
type Usage struct {
	// Resident and Peak are in MiB, and count the pages of the program's file
	// that it shares with others. Private leaves those out.
	Resident, Peak, Private float64
	CPU                     time.Duration
}

// Usage measures a program in a pod.
func (tn *Tenant) Usage(pod, program string) Usage {
	tn.T.Helper()
	return usage(tn.T, tn.process(pod, program).pid)
}

// OperatorUsage measures the operator.
func OperatorUsage(t testing.TB) Usage {
	t.Helper()
	found := findProcesses(OperatorNamespace, "", names.OperatorBinary)
	Must(t, Equal("operators", len(found), 1))
	return usage(t, found[0].pid)
}

func usage(t testing.TB, pid int) Usage {
	t.Helper()
	number := func(file, after string, field int) float64 {
		_, rest, found := strings.Cut(procFile(pid, file), after)
		Must(t, Equal("the process still runs", found, true))
		value, err := strconv.ParseFloat(strings.Fields(rest)[field], 64)
		Must(t, err)
		return value
	}
	const userTime, systemTime = 11, 12
	return Usage{
		Resident: number("status", "VmRSS:", 0) / 1024, Peak: number("status", "VmHWM:", 0) / 1024, Private: number("status", "RssAnon:", 0) / 1024,
		CPU: time.Duration(number("stat", ") ", userTime)+number("stat", ") ", systemTime)) * clockTick,
	}
}
