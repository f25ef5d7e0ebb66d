package servers

import (
	"context"
	"errors"
	"net"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

// reaching is a server of four that reaches some of their drives, and calls the others offline.
type reaching struct {
	Admin
	drives     int
	storageErr error
}

func (r reaching) SeenDrives(context.Context) (minio.View, error) {
	return minio.View{Seen: r.drives, Total: 4}, nil
}

func (r reaching) Storage(context.Context) (minio.Storage, error) {
	drives := map[minio.Slot]minio.Drive{}
	for i := range 4 {
		drives[minio.Slot{Position: i}] = minio.Drive{Online: i < r.drives}
	}
	return minio.Storage{Drives: drives}, r.storageErr
}

func TestASurveyTellsABrokenLinkFromAFailedDrive(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		servers [4]reaching
		unseen  string
		silent  bool
	}{
		"a failed drive":                   {servers: [4]reaching{{drives: 3}, {drives: 3}, {drives: 3}, {drives: 3}}},
		"a broken link of the first":       {servers: [4]reaching{{drives: 3}, {drives: 4}, {drives: 3}, {drives: 4}}, unseen: "pod a sees 3 of 4 drives"},
		"a broken link of others":          {servers: [4]reaching{{drives: 4}, {drives: 3}, {drives: 3}, {drives: 4}}, unseen: "pod b sees 3 of 4 drives"},
		"the best server does not respond": {servers: [4]reaching{{drives: 3}, {drives: 4, storageErr: errors.New("reset")}, {drives: 3}, {drives: 4}}, silent: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			members, pods, byHost := []string{"a", "b", "c", "d"}, snapshot.Pods{}, map[string]reaching{}
			for i, pod := range members {
				pods[pod], byHost[pod] = &corev1.Pod{Status: corev1.PodStatus{PodIP: pod}}, c.servers[i]
			}
			access := Access{Dial: func(address, _ string, _ protocol.Content) (Admin, error) {
				host, _, err := net.SplitHostPort(address)
				return byHost[host], err
			}}
			found := access.To(&v2.Tenant{}, protocol.Generation{}, pods).Survey(t.Context(), members)
			if (found.Silent != "") != c.silent {
				t.Fatalf("silent: %q", found.Silent)
			}
			if got := found.Unseen(found.Online()); !c.silent && got != c.unseen {
				t.Errorf("unseen: got %q, want %q", got, c.unseen)
			}
		})
	}
}
