//go:build integration

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"lockstep.local/lockstep/agent/launcher"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/protocol"
)

// The lab judges what runs from /proc, never from what Lockstep says of itself.

// MinIOBinary is the server in MinIOImage.
const MinIOBinary = "/usr/bin/minio"

const (
	generationMarker = "_MINIO_LOCKSTEP_GENERATION"
	// scanInterval is well below the time that MinIO needs to load, even if it then exits.
	scanInterval = 25 * time.Millisecond
)

type process struct {
	pid            int
	namespace, pod string
}

func procFile(pid int, name string) string {
	data, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name)) // empty once the process has ended
	return string(data)
}

func (p process) env() map[string]string {
	env := map[string]string{}
	for entry := range strings.SplitSeq(procFile(p.pid, "environ"), "\x00") {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	return env
}

func pids() []int {
	entries, _ := os.ReadDir("/proc")
	var all []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			all = append(all, pid)
		}
	}
	return all
}

var searchDomain = regexp.MustCompile(`search ([^.]+)\.svc\.`)

// identify returns the pod of a process that runs the given program.
func identify(pid int, program string) (process, bool) {
	args := strings.Split(procFile(pid, "cmdline"), "\x00")
	if program == MinIOBinary && strings.HasPrefix(args[0], launcher.ExportDir) {
		args[0] = program
	}
	// The launcher also runs MinIO just to see that it can, and to try a generation on a scratch drive.
	if args[0] != program || (program == MinIOBinary && (!slices.Contains(args, "server") || slices.Contains(args, names.StateDir+"/trial/drive"))) {
		return process{}, false
	}
	namespace := searchDomain.FindStringSubmatch(procFile(pid, "root/etc/resolv.conf"))
	if namespace == nil {
		return process{}, false
	}
	return process{pid: pid, namespace: namespace[1], pod: strings.TrimSpace(procFile(pid, "root/etc/hostname"))}, true
}

func findProcesses(namespace, pod, program string) []process {
	var found []process
	for _, pid := range pids() {
		if p, ok := identify(pid, program); ok && p.namespace == namespace && (pod == "" || p.pod == pod) {
			found = append(found, p)
		}
	}
	return found
}

// Server is a MinIO process that runs or ran.
type Server struct {
	process
	tenant     string
	settings   map[string]string
	Pod        string
	Generation protocol.ID
	Env        map[string]string
	Seen       time.Time
}

type serverHistory struct {
	mu sync.Mutex
	// firstSeen holds the live processes; a zero time marks a known server.
	firstSeen map[int]time.Time
	all       []Server
	overlaps  map[string][]string
}

var servers = serverHistory{overlaps: map[string][]string{}}

func watchServers() {
	for range time.Tick(scanInterval) {
		servers.scan()
	}
}

var headlessName = regexp.MustCompile(`\.([^.\s]+)-hl\.`)

func (h *serverHistory) scan() {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, live := time.Now(), map[int]time.Time{}
	for _, pid := range pids() {
		first, known := h.firstSeen[pid]
		if !known {
			first = now
		}
		// A young process may not have reached its exec. One that waits for its start stays young.
		if now.Sub(first) < 5*time.Second {
			first = h.note(pid, first)
		}
		live[pid] = first
	}
	h.firstSeen = live
}

// note returns the process's entry in firstSeen.
func (h *serverHistory) note(pid int, first time.Time) time.Time {
	p, ok := identify(pid, MinIOBinary)
	if !ok {
		return first
	}
	env, tenant := p.env(), headlessName.FindStringSubmatch(procFile(pid, "root/etc/hosts"))
	if len(env) == 0 || tenant == nil {
		return first
	}
	if p.waits(env) {
		return time.Now()
	}
	if startedAhead(env) {
		p.addPiped(env)
	}
	s := Server{process: p, tenant: tenant[1], Pod: p.pod, Generation: protocol.ID(env[generationMarker]), Env: env, Seen: time.Now(), settings: p.compared(env)}
	// The other was seen before this one and is alive after, so they did overlap.
	for _, other := range h.all {
		if other.namespace == s.namespace && other.tenant == s.tenant && s.clashes(other) && other.running() {
			h.overlaps[s.namespace] = append(h.overlaps[s.namespace], fmt.Sprintf("at %s %s started %s while %s ran %s",
				s.Seen.Format(time.StampMilli), s.Pod, s.Generation, other.Pod, other.Generation))
		}
	}
	h.all = append(h.all, s)
	return time.Time{}
}

// running is not misled by a process ID that has been used again.
func (s Server) running() bool {
	p, ok := identify(s.pid, MinIOBinary)
	return ok && p == s.process && p.env()[generationMarker] == string(s.Generation)
}

func (h *serverHistory) overlapsIn(namespace string) []string {
	h.scan()
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.overlaps[namespace])
}

func (h *serverHistory) in(namespace string) []Server {
	h.scan()
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.all), func(s Server) bool { return s.namespace != namespace })
}

// Overlaps describes each time that two generations of a tenant in this
// namespace ran at once. Any such time fails the test at its end.
func (tn *Tenant) Overlaps() []string { return servers.overlapsIn(tn.Namespace) }

// History lists every MinIO process of the tenant so far, oldest first. It needs no API server.
func (tn *Tenant) History() []Server {
	return slices.DeleteFunc(servers.in(tn.Namespace), func(s Server) bool { return s.tenant != tn.Name })
}

// Starts counts the History by pod name.
func (tn *Tenant) Starts() map[string]int {
	starts := map[string]int{}
	for _, s := range tn.History() {
		starts[s.Pod]++
	}
	return starts
}

// Servers returns the live MinIO processes by pod name.
func (tn *Tenant) Servers() map[string]Server {
	live := map[string]Server{}
	for _, s := range tn.History() {
		if s.running() {
			live[s.Pod] = s
		}
	}
	return live
}
