package rollout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/render"
	"lockstep.local/lockstep/protocol"
)

// settledAnnotation, on a budget that allows an eviction, identifies the pods
// with which the pool was last seen whole.
const settledAnnotation = "lockstep/settled-pods"

// keepBudgets gives each pool of several servers a budget of one eviction. A
// pod turns ready before its peers use its drives again, so once a pod has gone
// the budget is zero until a survey finds all well. It returns why one is zero.
func (r *Roller) keepBudgets(ctx context.Context, t *v2.Tenant, s State, deleted string, survey func() *Survey) (string, error) {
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
	for _, pool := range s.pools() {
		if pool.Servers == 1 || !t.WantsDisruptionBudget() {
			continue
		}
		live := unwanted[pool.StatefulSet]
		delete(unwanted, pool.StatefulSet)
		pods := protocol.Pools{pool}.Members()
		identity, why := s.identity(pods), ""
		switch {
		case slices.Contains(pods, deleted):
			why = "pod " + deleted + " is stopping"
		case s.unhealed(pool.StatefulSet) != "":
			why = s.unhealed(pool.StatefulSet)
		case live != nil && live.Annotations[settledAnnotation] != identity:
			if why = s.absence(pods); why == "" {
				why = cmp.Or(survey().Unseen, survey().Healing)
			}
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

// identity changes when one of the pods is deleted or replaced.
func (s State) identity(pods []string) string {
	var text []byte
	for _, name := range pods {
		text = fmt.Appendln(text, s.pod(name).UID, s.pod(name).Terminating)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
