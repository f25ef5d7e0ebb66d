package operator

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/scrape"
	"lockstep.local/lockstep/operator/status"
)

const (
	// featureTimeout bounds how long one feature keeps the tenant's worker.
	featureTimeout = 10 * time.Second
	featureRetry   = 5 * time.Second
	// maxConditionMessage is well below the schema's limit.
	maxConditionMessage = 4 << 10
)

// feature is work that nothing else waits for. It has a condition of its own,
// and while that is false the tenant is not Ready, since its spec is not in effect.
type feature struct {
	// condition is the type of the condition, which exists while the feature is wanted.
	condition string
	wanted    func(*v2.Tenant) bool
	// run returns nil once the feature is in effect. A *status.Finding is shown
	// as it is, bad input stalls, and any other error is tried again.
	run func(*pass, context.Context) error
	// remark, if set, gives the message of a condition that is true.
	remark func(*pass) string
	// remove, if set, runs instead once the feature is no longer wanted, until it succeeds.
	remove func(*pass, context.Context) error
	// advisory turns what the feature waits for into a warning, which leaves the tenant Ready.
	advisory bool
}

// features lists what the operator does at the edge of a tenant, in order.
var features = []feature{
	kesFeature,
	iamFeature,
	{condition: v2.ConditionUsersReady, wanted: hasUsers, run: (*pass).keepUsers, remove: (*pass).forgetUsers},
	{condition: v2.ConditionBucketsReady, wanted: hasBuckets, run: (*pass).keepBuckets, remove: (*pass).forgetBuckets},
	{condition: v2.ConditionBucketDNSReady, wanted: (*v2.Tenant).BucketDNS, run: (*pass).keepBucketDNS, remark: (*pass).unnamedBuckets, remove: (*pass).removeBucketDNS},
	{condition: scrape.Condition, wanted: (*v2.Tenant).WantsPrometheusOperator, run: (*pass).keepScraped, remove: (*pass).stopScraping, advisory: true},
}

// runFeatures comes after every other step, so that none can be held up by it.
func (p *pass) runFeatures(ctx context.Context) error {
	for _, f := range features {
		p.runFeature(ctx, f)
	}
	return nil
}

func (p *pass) runFeature(ctx context.Context, f feature) {
	conditions := &p.tenant.Status.Conditions
	wanted, work := f.wanted(p.tenant), f.run
	if !wanted {
		if meta.FindStatusCondition(*conditions, f.condition) == nil {
			return
		}
		work = f.remove
	}
	var err error
	if work != nil {
		ctx, cancel := context.WithTimeout(ctx, featureTimeout)
		defer cancel()
		err = work(p, ctx)
	}
	if !wanted && err == nil {
		meta.RemoveStatusCondition(conditions, f.condition)
		return
	}
	c := metav1.Condition{Type: f.condition, Status: metav1.ConditionTrue, Reason: status.InEffect, ObservedGeneration: p.tenant.Generation}
	if err == nil && f.remark != nil {
		c.Message = status.Clip(f.remark(p), maxConditionMessage)
	} else if err != nil {
		finding := p.featureFinding(ctx, f, err)
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, finding.Reason, status.Clip(finding.Message, maxConditionMessage)
		if !f.advisory || finding.Stalled {
			p.featureFindings = append(p.featureFindings, finding)
		} else if was := meta.FindStatusCondition(*conditions, f.condition); was == nil || was.Reason != c.Reason || was.Message != c.Message {
			p.events.Warning(c.Reason, c.Message)
		}
	}
	meta.SetStatusCondition(conditions, c)
}

func (p *pass) featureFinding(ctx context.Context, f feature, err error) *status.Finding {
	switch finding := findingOf(err); {
	case finding != nil:
		return finding
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		p.requeueWithin(minHealthGap)
	default:
		log.FromContext(ctx).Error(err, "a feature failed", "condition", f.condition)
		p.requeueWithin(featureRetry)
	}
	return status.Wait(status.Retrying, err.Error())
}
