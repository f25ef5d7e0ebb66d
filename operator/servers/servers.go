// Package servers is the operator's only way to a tenant's MinIO.
package servers

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/protocol"
)

// Access is how the operator reaches the servers of any tenant.
type Access struct {
	Dial          Dialer
	ClusterDomain string
}

// Servers reaches the servers of one generation, with its credentials.
type Servers struct {
	Generation protocol.Generation
	Pods       snapshot.Pods

	access Access
	tenant *v2.Tenant
}

// To returns the tenant's servers in those pods.
func (a Access) To(t *v2.Tenant, gen protocol.Generation, pods snapshot.Pods) *Servers {
	return &Servers{Generation: gen, Pods: pods, access: a, tenant: t}
}

// Committed returns nil unless the committed generation is at hand, and not being stopped.
func (a Access) Committed(s snapshot.Snapshot) *Servers {
	committed := s.Committed()
	if committed == nil || s.Record.Round != nil {
		return nil
	}
	return a.To(s.Tenant, *committed, s.Pods)
}

// Verified is Committed for a generation that is verified.
func (a Access) Verified(s snapshot.Snapshot) *Servers {
	if !s.Record.Verified.Is(s.Record.Committed) {
		return nil
	}
	return a.Committed(s)
}

// Serving lists the pods that are ready and verified to run the generation.
func (s *Servers) Serving() []string {
	return slices.DeleteFunc(s.Generation.Pools.Members(), func(pod string) bool {
		return !s.Pods.Serves(pod, s.Generation.Number)
	})
}

// Dial returns a client of one pod's server. It goes by the pod's address,
// because DNS would lag behind a pod that has just been replaced.
func (s *Servers) Dial(pod string) (Admin, error) {
	if s.Pods[pod] == nil {
		return nil, fmt.Errorf("pod %s does not exist", pod)
	}
	address := net.JoinHostPort(s.Pods[pod].Status.PodIP, strconv.Itoa(names.MinIOPort))
	return s.access.Dial(address, names.PodHost(pod, s.tenant.Name, s.tenant.Namespace, s.access.ClusterDomain), s.Generation.Content)
}

// Ask puts a question, such as Admin.Storage, to the server of a pod that serves.
func Ask[T any](ctx context.Context, s *Servers, pod string, timeout time.Duration, question func(Admin, context.Context) (T, error)) (answer T, _ error) {
	if !s.Pods.Serves(pod, s.Generation.Number) {
		return answer, fmt.Errorf("%s does not serve", pod)
	}
	admin, err := s.Dial(pod)
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return question(admin, ctx)
}

// NoAnswer logs the error, and describes it without its port numbers, which would make status flap.
func NoAnswer(ctx context.Context, pod string, err error) string {
	log.FromContext(ctx).Info("A server did not answer", "pod", pod, "error", err.Error())
	return fmt.Sprintf("the operator gets no answer from pod %s on port %d; its log has the cause", pod, names.MinIOPort)
}
