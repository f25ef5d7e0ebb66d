//go:build integration && long

package integration

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// The cluster prefers IPv6. Held clients fail unless the hold knows the peers in the family that MinIO dials.
func TestDualStack(t *testing.T) {
	lab.RequireIP(t, "dual")
	for name, c := range map[string]struct{ set, want []corev1.IPFamily }{
		"by default": {want: []corev1.IPFamily{corev1.IPv6Protocol}},
		"IPv4 only":  {set: []corev1.IPFamily{corev1.IPv4Protocol}, want: []corev1.IPFamily{corev1.IPv4Protocol}},
		"both":       {set: []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}, want: []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}},
	} {
		t.Run(name, func(t *testing.T) {
			tn := lab.NewTenant(t, fourServers())
			tn.Object.Spec.RequestAutoCert = new(true)
			tn.Object.Spec.Services = &v2.Services{IPFamilies: c.set}
			tn.Start().WaitAllDrivesSeen()
			pod := tn.Pod(leaderPod).Status
			lab.Must(t, lab.Equal("a pod has two addresses, IPv6 first", len(pod.PodIPs) == 2 && netip.MustParseAddr(pod.PodIP).Is6(), true))
			for _, service := range []string{"minio", "store-console", "store-hl"} {
				lab.Must(t, lab.Equal(service, fmt.Sprint(liveService(tn, service).Spec.IPFamilies), fmt.Sprint(c.want)))
			}
			peer, err := net.DefaultResolver.LookupHost(context.Background(), names.PodHost(leaderPod, tn.Name, tn.Namespace, "cluster.local"))
			lab.Must(t, err)
			lab.Must(t, lab.Equal("addresses of a peer", len(peer), len(c.want)))

			clients := tn.StartLoadOf(brief)
			clients.AwaitCalm()
			before := tn.Snapshot()
			tn.Change(configChange(tn).edit)
			lab.Must(t, before.Restarted(1))
			clients.AwaitCalm()
			clients.FinishWithoutFailures()
		})
	}
}
