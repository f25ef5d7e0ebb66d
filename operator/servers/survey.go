package servers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"lockstep.local/lockstep/internal/minio"
)

// surveyTimeout outlasts the 10 s that MinIO gives a silent peer.
const surveyTimeout = 15 * time.Second

// Survey is what the servers say of the drives. It is the operator's one account of them.
type Survey struct {
	// Silent says why the answers are incomplete, or is "". LockedOut says that they always will be.
	Silent    string
	LockedOut bool
	// Drives is nil if no server has told of them.
	Drives map[minio.Slot]minio.Drive
	// Views holds, for each server that was asked, the drives that it is connected to.
	Views []minio.PodView
}

// Survey asks the servers of those pods.
func (s *Servers) Survey(ctx context.Context, pods []string) *Survey {
	if len(pods) == 0 {
		return &Survey{Silent: "no server can be asked about the drives"}
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	drives, err := s.drivesFrom(ctx, pods[0])
	if minio.IsLockedOut(err) {
		return &Survey{LockedOut: true, Silent: "MinIO keeps the root user from its admin API, so nothing can show what the drives hold"}
	}
	found := &Survey{Drives: drives, Views: minio.AskEach(ctx, pods, s.Dial)}
	found.Views[0].Err = cmp.Or(found.Views[0].Err, err)
	// A server calls the drives of a peer that it cannot reach offline, and so would seem to miss
	// none that is online. The account that counts is that of the server which reaches most.
	best := slices.MaxFunc(found.Views, func(a, b minio.PodView) int { return cmp.Compare(a.Seen, b.Seen) })
	if i := slices.Index(pods, best.Pod); i > 0 && found.Views[0].Err == nil {
		found.Drives, found.Views[i].Err = s.drivesFrom(ctx, best.Pod)
	}
	switch i := slices.IndexFunc(found.Views, func(v minio.PodView) bool { return v.Err != nil }); {
	case i < 0:
	case minio.IsStarting(found.Views[i].Err):
		found.Silent = "the server of pod " + found.Views[i].Pod + " has not joined its peers"
	default:
		found.Silent = NoAnswer(ctx, found.Views[i].Pod, found.Views[i].Err)
	}
	return found
}

func (s *Servers) drivesFrom(ctx context.Context, pod string) (map[minio.Slot]minio.Drive, error) {
	admin, err := s.Dial(pod)
	if err != nil {
		return nil, err
	}
	storage, err := admin.Storage(ctx)
	return storage.Drives, err
}

// Online counts the drives that their own servers can use.
func (s *Survey) Online() (n int) {
	for _, drive := range s.Drives {
		if drive.Online {
			n++
		}
	}
	return n
}

// Unseen names a server that is connected to fewer drives than that, and so writes without some. It is "" if there is none.
func (s *Survey) Unseen(drives int) string {
	for _, v := range s.Views {
		if v.Seen < drives {
			return fmt.Sprintf("pod %s sees %d of %d drives", v.Pod, v.Seen, drives)
		}
	}
	return ""
}

// Healing names a drive that MinIO has yet to fill, or is "".
func (s *Survey) Healing() string {
	var endpoints []string
	for _, drive := range s.Drives {
		if drive.Healing {
			endpoints = append(endpoints, drive.Endpoint)
		}
	}
	if endpoints == nil {
		return ""
	}
	return "drive " + slices.Min(endpoints) + " is healing"
}
