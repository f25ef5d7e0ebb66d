package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/pools"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// volumePoll is how often MinIO is asked while a replacement waits for it.
const volumePoll = 2 * time.Second

// Server is what the planner's questions need of one MinIO server.
type Server interface {
	volumes.Server
	HealingDrives(ctx context.Context) ([]string, error)
}

// Dialer returns a client of the server at an address.
type Dialer func(address, serverName string, gen protocol.Content) (Server, error)

// DialMinIO is the Dialer of real servers.
func DialMinIO(address, serverName string, gen protocol.Content) (Server, error) {
	return minio.NewClient(address, serverName, gen)
}

// Disks is what a Roller needs to know about volumes.
type Disks struct {
	// Pools and Applied go into the volumes.Cluster.
	Pools   []pools.Pool
	Applied []string
	Witness *volumes.Witness
	Events  status.Events
	Now     time.Time
}

// diskWork is the part of one Step that concerns volumes.
type diskWork struct {
	Disks
	store   volumes.Store
	servers volumes.Servers
}

// observeDisks adds the volumes to s.
func (r *Roller) observeDisks(ctx context.Context, t *v2.Tenant, s *State, gen *protocol.Generation, sets []appsv1.StatefulSet, pods map[string]*corev1.Pod) (diskWork, error) {
	w := diskWork{Disks: r.Disks, store: volumes.Store{Client: r.Client, Reader: r.Reader, Namespace: t.Namespace}}
	if gen != nil && s.Record.Round == nil {
		w.servers.Serving = slices.DeleteFunc(s.members(), func(name string) bool { return !s.pod(name).Serving })
	}
	w.servers.Dial = func(pod string) (volumes.Server, error) { return r.dial(t, gen, pods, pod) }
	w.Witness.NotePods(fmt.Sprint(s.Record.UID, s.Record.Last, s.identity(s.members()), w.servers.Serving))
	var err error
	s.Disks, err = w.store.Observe(ctx, volumes.Cluster{Tenant: t, Record: s.Record, Pools: w.Pools, Applied: w.Applied, Sets: sets, Pods: pods, Now: w.Now})
	return w, err
}

// grow raises the requests. It takes them out of s even if they are refused, so that other work goes on.
func (w diskWork) grow(ctx context.Context, s *State, d Decision) error {
	refusal, err := w.store.Grow(ctx, d.Volumes)
	if refusal != nil {
		s.Disks.Findings = append(s.Disks.Findings, refusal)
	} else if err == nil {
		s.Disks.Findings = append(s.Disks.Findings, status.Wait(d.Reason, d.Message))
		w.Events.Normal("VolumesGrown", "raised the request of PVC "+volumes.Names(d.Volumes)+" to "+d.Volumes[0].GrowTo.String())
	}
	for i := range s.Disks.Volumes {
		s.Disks.Volumes[i].GrowTo.Reset()
	}
	return err
}

// deleteClaims comes under the hold and before the pod's deletion. The pod keeps
// a deleted PVC alive, so an operator that dies in between loses nothing, and
// the next one repeats the checks.
func (w diskWork) deleteClaims(ctx context.Context, going []volumes.Volume) error {
	for _, v := range going {
		if v.Leaving {
			continue
		}
		if err := w.store.Delete(ctx, v); err != nil {
			return err
		}
		w.Events.Normal("VolumeDeleted", "deleted PVC "+v.Name+" to replace it")
	}
	return nil
}

// carryOut takes the steps that leave every pod alone, and returns when to look again.
func (w diskWork) carryOut(ctx context.Context, d Decision) (time.Duration, error) {
	switch d.Action {
	case Orphan:
		return volumePoll, w.store.Orphan(ctx, d.Template)
	case Wake:
		return volumePoll, w.store.Wake(ctx, d.Volumes[0])
	case Audit:
		return w.Witness.Audit(ctx, w.servers, d.Set, w.Now)
	case Accept:
		err := w.store.MarkHealed(ctx, d.Volumes[0])
		if err == nil {
			w.Events.Normal("VolumeHealed", d.Message)
		}
		return volumePoll, err
	}
	switch {
	case len(d.Volumes) == 0:
		return 0, nil
	case d.Stalled || d.Check == "NotPaused" || d.Check == "NoDrain" || (d.Volumes[0].Unproven && d.Volumes[0].Age > bindPatience):
		return healingPoll, nil
	}
	return volumePoll, nil
}
