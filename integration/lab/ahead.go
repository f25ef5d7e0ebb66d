//go:build integration

package lab

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"lockstep.local/lockstep/internal/names"
)

const envFileVariable = "MINIO_CONFIG_ENV_FILE"

func startedAhead(env map[string]string) bool {
	return strings.HasPrefix(env[envFileVariable], "/proc/")
}

// waits reports that a process was started ahead, and has no TCP socket and no file
// on a drive. From its first one on it counts as a server, committed or not.
func (p process) waits(env map[string]string) bool {
	if !startedAhead(env) {
		return false
	}
	files, _ := filepath.Glob(filepath.Join("/proc", strconv.Itoa(p.pid), "fd", "*"))
	return !slices.ContainsFunc(files, func(file string) bool {
		target, _ := os.Readlink(file)
		if strings.HasPrefix(target, "socket:") {
			// Reading /proc/PID/net/tcp instead would take CPU from the very start that is being watched.
			protocol := make([]byte, 32)
			_, _ = syscall.Getxattr(file, "system.sockprotoname", protocol)
			return bytes.Contains(protocol, []byte("TCP"))
		}
		return strings.HasPrefix(target, "/export")
	})
}

// addPiped adds the variables that a process started ahead got through its pipe, which /proc does not show.
func (p process) addPiped(env map[string]string) {
	for line := range strings.Lines(procFile(p.pid, filepath.Join("root", names.ConfigDir, "config.env"))) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if _, set := env[name]; !set || name == envFileVariable {
			env[name] = strings.TrimSuffix(strings.TrimPrefix(value, `"`), `"`)
		}
	}
}

// WaitingAhead lists the pods in which a MinIO waits for its start.
func (tn *Tenant) WaitingAhead() (pods []string) {
	for _, p := range findProcesses(tn.Namespace, "", MinIOBinary) {
		if p.waits(p.env()) {
			pods = append(pods, p.pod)
		}
	}
	slices.Sort(pods)
	return pods
}
