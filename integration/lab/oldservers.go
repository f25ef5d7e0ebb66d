//go:build integration

package lab

import (
	"maps"
	"regexp"
	"strings"
	"sync"
)

// returning holds the namespaces whose tenant is on its way back to minio/operator.
var returning sync.Map

// ExpectOldServers lets minio/operator's servers start beside Lockstep's from now on, as its own roll has them do.
func (tn *Tenant) ExpectOldServers() { returning.Store(tn.Namespace, true) }

var fileVariable = regexp.MustCompile(`(?m)^export (\w+)="?(.*?)"?$`)

// compared returns what a starting server compares with its peers. One of minio/operator's has part of it in a file.
func (p process) compared(env map[string]string) map[string]string {
	all := maps.Clone(env)
	if env[generationMarker] == "" {
		for _, match := range fileVariable.FindAllStringSubmatch(procFile(p.pid, "root/tmp/minio/config.env"), -1) {
			all[match[1]] = match[2]
		}
	}
	maps.DeleteFunc(all, func(name, _ string) bool { return !strings.HasPrefix(name, "MINIO_") })
	return all
}

// clashes reports whether two servers must not run at once. One without a generation goes by its variables.
func (s Server) clashes(other Server) bool {
	if (s.Generation == "") == (other.Generation == "") {
		return s.Generation != other.Generation
	}
	_, excused := returning.Load(s.namespace)
	return !excused && !maps.Equal(s.settings, other.settings)
}
