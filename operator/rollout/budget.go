package rollout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/internal/minio"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/operator/volumes"
	"lockstep.local/lockstep/protocol"
)

// settledAnnotation, on a budget that allows an eviction, identifies the pods
// with which the pool was last seen whole.
const settledAnnotation = "lockstep/settled-pods"

// keepBudgets gives each pool of several servers a budget of one eviction. A
// pod turns ready before its peers use its drives again, so once a pod has gone
// or a drive has failed, the budget is zero until a survey finds all well. It
// returns why one is zero.
func (r *Roller) keepBudgets(ctx context.Context, t *v2.Tenant, s State, deleted string, survey func() *Survey, servers volumes.Servers) (string, error) {
	if s.Record.Verified == nil && t.WantsDisruptionBudget() {
		return "", nil
	}
	var list policyv1.PodDisruptionBudgetList
	if err := r.Client.List(ctx, &list, client.InNamespace(t.Namespace), client.MatchingLabels{v2.TenantLabel: t.Name}); err != nil {
		return "", fmt.Errorf("list disruption budgets: %w", err)
	}
	unwanted := map[string]*policyv1.PodDisruptionBudget{}
	for i := range list.Items {
		unwanted[list.Items[i].Name] = &list.Items[i]
	}

	held := ""
	// The health check has asked already, so a sound tenant costs no further call.
	whole := sync.OnceValue(func() map[int]int {
		if t.Status.DrivesOffline+t.Status.DrivesHealing == 0 {
			return nil
		}
		return wholeDrives(ctx, servers)
	})
	for i, pool := range s.pools() {
		if pool.Servers == 1 || !t.WantsDisruptionBudget() {
			continue
		}
		live := unwanted[pool.StatefulSet]
		delete(unwanted, pool.StatefulSet)
		pods, drives := protocol.Pools{pool}.Members(), pool.Servers*pool.Drives
		identity, why := s.identity(pods), ""
		switch {
		case slices.Contains(pods, deleted):
			why = "pod " + deleted + " is stopping"
		case s.unhealed(pool.StatefulSet) != "":
			why = s.unhealed(pool.StatefulSet)
		case live == nil:
		case live.Annotations[settledAnnotation] != identity && s.absence(pods) != "":
			why = s.absence(pods)
		case whole() != nil && whole()[i] < drives:
			why = fmt.Sprintf("%d of its %d drives are offline or healing", drives-whole()[i], drives)
		case live.Annotations[settledAnnotation] != identity:
			why = cmp.Or(survey().Unseen, survey().Healing)
		}
		budget := render.DisruptionBudget(t, pool, why == "")
		if why == "" {
			budget.Annotations[settledAnnotation] = identity
		} else if held == "" {
			held = "pool " + pool.Name + " allows no eviction: " + why
		}
		if err := r.Applier.Apply(ctx, budget); err != nil {
			return held, err
		}
	}
	for _, budget := range unwanted {
		if metav1.IsControlledBy(budget, t) {
			if err := r.Client.Delete(ctx, budget); client.IgnoreNotFound(err) != nil {
				return held, fmt.Errorf("delete disruption budget %s: %w", budget.Name, err)
			}
		}
	}
	return held, nil
}

// wholeDrives counts, by a pool's place in the list, its drives that are online
// and not healing. It returns nil if MinIO does not say, and then a budget that
// is zero stays so, because the survey fails too.
func wholeDrives(ctx context.Context, servers volumes.Servers) map[int]int {
	if len(servers.Serving) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var drives map[minio.Slot]minio.Drive
	server, err := servers.Dial(servers.Serving[0])
	if err == nil {
		drives, err = server.Drives(ctx)
	}
	if err != nil {
		log.FromContext(ctx).Info("A server did not say which drives have failed", "pod", servers.Serving[0], "error", err.Error())
		return nil
	}
	whole := map[int]int{}
	for slot, drive := range drives {
		if drive.Whole() {
			whole[slot.Set.Pool]++
		}
	}
	return whole
}

// identity changes when one of the pods is deleted or replaced.
func (s State) identity(pods []string) string {
	var text []byte
	for _, name := range pods {
		text = fmt.Appendln(text, s.pod(name).UID, s.pod(name).Terminating)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
