package volumes

import (
	"context"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
)

const askTimeout = 10 * time.Second

// Evidence is what MinIO says of the volumes' contents.
type Evidence struct {
	// Silent says why there is none, or is "". LockedOut says that there never will be.
	Silent    string
	LockedOut bool
	Drives    map[minio.Slot]minio.Drive
	// Quiet is how long each drive's state and progress have stood still.
	Quiet map[minio.Slot]time.Duration
	// Unseen names a server that still writes without a drive that is online, or is "".
	Unseen string
	// Audits holds what was found since the servers and drives last changed.
	Audits map[minio.Set]Verdict
	// Auditing describes the audit under way, or is "".
	Auditing string
}

// Server is one MinIO server's admin API.
type Server interface {
	Drives(ctx context.Context) (map[minio.Slot]minio.Drive, error)
	SeenDrives(ctx context.Context) (minio.View, error)
	Audit(ctx context.Context, set minio.Set, progress func(int64)) (minio.Audit, error)
}

// Servers reaches the servers that are verified to run the committed generation.
type Servers struct {
	Serving []string
	Dial    func(pod string) (Server, error)
}

// Witness gathers one tenant's evidence. What it remembers can only permit a
// step, so an operator that loses it repeats work and risks nothing.
type Witness struct {
	// pods and drives identify the circumstances under which the audits were made.
	pods, drives string
	audits       map[minio.Set]*audit
	// last is the audit that was started last, and may still run.
	last  *audit
	moved map[minio.Slot]movement
}

type movement struct {
	state string
	heal  minio.Heal
	at    time.Time
}

// NotePods takes a text that changes whenever a server stops or starts. Writes
// then miss its drives, so no earlier audit holds any longer.
func (w *Witness) NotePods(identity string) {
	if w.pods != identity {
		w.pods, w.moved = identity, nil
		w.forgetAudits()
	}
}

// Ask gathers the evidence.
func (w *Witness) Ask(ctx context.Context, servers Servers, s State, now time.Time) *Evidence {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	e := askDrives(ctx, servers, s)
	if e.Silent != "" {
		w.forgetAudits()
		return e
	}
	var whole []byte
	online := 0
	before := w.moved
	w.moved, e.Quiet = map[minio.Slot]movement{}, map[minio.Slot]time.Duration{}
	for _, v := range s.Where(func(v Volume) bool { return v.Member }) {
		drive := e.Drives[v.Slot]
		if whole = fmt.Append(whole, v.UID, drive.Whole()); drive.Online {
			online++
		}
		last, found := before[v.Slot]
		if !found || last.state != drive.State || last.heal != drive.Heal {
			last = movement{state: drive.State, heal: drive.Heal, at: now}
		}
		w.moved[v.Slot], e.Quiet[v.Slot] = last, now.Sub(last.at)
	}
	if e.Unseen = unseen(ctx, servers, online); e.Unseen != "" || w.drives != string(whole) {
		w.drives = string(whole)
		w.forgetAudits()
	}
	e.Audits, e.Auditing = w.verdicts(now)
	return e
}

func askDrives(ctx context.Context, servers Servers, s State) *Evidence {
	if len(servers.Serving) == 0 {
		return &Evidence{Silent: "no server can be asked about the drives"}
	}
	var drives map[minio.Slot]minio.Drive
	server, err := servers.Dial(servers.Serving[0])
	if err == nil {
		drives, err = server.Drives(ctx)
	}
	if minio.IsLockedOut(err) {
		return &Evidence{LockedOut: true, Silent: "MinIO keeps the root user from its admin API, so nothing can show what the drives hold"}
	} else if err != nil {
		return &Evidence{Silent: noAnswer(ctx, servers.Serving[0], err)}
	}
	for _, v := range s.Volumes {
		// All evidence goes by slot, so it must be the slot of the drive that we mean.
		if drive := drives[v.Slot]; v.Member && drive.Online && !v.isAt(drive.Endpoint) {
			return &Evidence{Silent: fmt.Sprintf("MinIO has drive %s where PVC %s should be", drive.Endpoint, v.Name)}
		}
	}
	return &Evidence{Drives: drives}
}

// isAt knows that a tenant of one server has endpoints without a host.
func (v Volume) isAt(endpoint string) bool {
	if _, address, remote := strings.Cut(endpoint, "://"); remote {
		host, path, _ := strings.Cut(address, "/")
		if endpoint = "/" + path; !strings.HasPrefix(host, v.Pod+".") {
			return false
		}
	}
	return strings.HasPrefix(endpoint+"/", v.Path+"/")
}

func unseen(ctx context.Context, servers Servers, online int) string {
	for _, s := range minio.AskEach(ctx, servers.Serving, servers.Dial) {
		if s.Err != nil {
			return noAnswer(ctx, s.Pod, s.Err)
		}
		if s.Seen < online {
			return fmt.Sprintf("pod %s sees %d of the %d drives that are online", s.Pod, s.Seen, online)
		}
	}
	return ""
}

// noAnswer keeps the error out of the status, which its port numbers would make flap.
func noAnswer(ctx context.Context, pod string, err error) string {
	log.FromContext(ctx).Info("A server did not answer about its drives", "pod", pod, "error", err.Error())
	return "the operator gets no answer from the MinIO of pod " + pod
}
