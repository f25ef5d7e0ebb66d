//go:build integration

package lab

import "regexp"

var userLine = regexp.MustCompile(`(?m)^Uid:\s+(\d+)`)

// UserOf returns the ID of the user that runs one of the programs that Signal takes.
func (tn *Tenant) UserOf(pod, program string) string {
	tn.T.Helper()
	return userLine.FindStringSubmatch(procFile(tn.process(pod, program).pid, "status"))[1]
}
