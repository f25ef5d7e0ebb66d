// Package addons does the work at the edge of a tenant: policies, users and buckets, bucket DNS and scraping. Nothing waits for it.
package addons

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"lockstep.local/lockstep/operator/addons/scrape"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/servers"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

const (
	// timeout bounds how long one add-on keeps the tenant's worker.
	timeout = 10 * time.Second
	retry   = 5 * time.Second
)

// addon is work that nothing else waits for. It has a condition of its own,
// and while that is false the tenant is not Ready, since its spec is not in effect.
type addon struct {
	// condition is the type of the condition, which exists while the add-on is wanted.
	condition string
	wanted    func(*v2.Tenant) bool
	// run returns nil once the add-on is in effect. A *status.Finding is shown
	// as it is, bad input stalls, and any other error is tried again.
	run func(*Keeper, context.Context) error
	// remark, if set, gives the message of a condition that is true.
	remark func(*Keeper) string
	// remove, if set, runs instead once the add-on is no longer wanted, until it succeeds.
	remove func(*Keeper, context.Context) error
	// advisory turns what the add-on waits for into a warning, which leaves the tenant Ready.
	advisory bool
}

// all lists what the operator does at the edge of a tenant, in order.
var all = []addon{
	{condition: v2.ConditionKESReady, wanted: func(t *v2.Tenant) bool { return t.Spec.KES != nil }, run: func(k *Keeper, _ context.Context) error { return k.KES }},
	iam,
	{condition: v2.ConditionPoliciesReady, wanted: hasPolicies, run: (*Keeper).keepPolicies},
	{condition: v2.ConditionUsersReady, wanted: hasUsers, run: (*Keeper).keepUsers, remark: (*Keeper).rightlessUsers, remove: (*Keeper).forgetUsers},
	{condition: v2.ConditionBucketsReady, wanted: hasBuckets, run: (*Keeper).keepBuckets, remove: (*Keeper).forgetBuckets},
	{condition: v2.ConditionBucketDNSReady, wanted: (*v2.Tenant).BucketDNS, run: (*Keeper).keepBucketDNS, remark: (*Keeper).unnamedBuckets, remove: (*Keeper).removeBucketDNS},
	{condition: scrape.Condition, wanted: (*v2.Tenant).WantsPrometheusOperator, run: (*Keeper).keepScraped, remove: (*Keeper).stopScraping, advisory: true},
}

// Keeper serves one pass.
type Keeper struct {
	snapshot.Snapshot
	Client client.Client
	// Reader is uncached.
	Reader  client.Reader
	Applier *children.Applier
	// Servers is nil while MinIO cannot be asked, and Wanted while the spec yields no generation.
	Servers *servers.Servers
	Wanted  *protocol.Content
	// KES is why spec.kes is not in effect, or nil. It is only reported here.
	KES error
	// Inputs has the versions of the Secrets and ConfigMaps, and Draining says that a pool is to be drained.
	Inputs        v2.InputStatus
	Draining      bool
	ClusterDomain string
	MonitorLabels map[string]string
	Clock         func() time.Time
	Memory        *Memory
	Report        *status.Report
}

// Memory outlives a pass. Losing it costs some calls.
type Memory struct {
	provisioning provisioning
	scrape       scrape.Memory
	iam          iamCheck
}

// Keep runs each add-on, and gives it its condition.
func (k *Keeper) Keep(ctx context.Context) {
	for _, f := range all {
		k.keep(ctx, f)
	}
}

func (k *Keeper) keep(ctx context.Context, f addon) {
	conditions := &k.Report.Status.Conditions
	wanted, work := f.wanted(k.Tenant), f.run
	if !wanted {
		if meta.FindStatusCondition(*conditions, f.condition) == nil {
			return
		}
		work = f.remove
	}
	var err error
	if work != nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err = work(k, ctx)
	}
	if !wanted && err == nil {
		meta.RemoveStatusCondition(conditions, f.condition)
		return
	}
	c := metav1.Condition{Type: f.condition, Status: metav1.ConditionTrue, Reason: status.InEffect, ObservedGeneration: k.Tenant.Generation}
	if err == nil && f.remark != nil {
		c.Message = status.Clip(f.remark(k), status.MaxMessage)
	} else if err != nil {
		finding := k.finding(ctx, f, err)
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, finding.Reason, status.Clip(finding.Message, status.MaxMessage)
		if !f.advisory || finding.Stalled {
			k.Report.Add(finding)
		} else if was := meta.FindStatusCondition(*conditions, f.condition); was == nil || was.Reason != c.Reason || was.Message != c.Message {
			k.Report.Events.Warning(c.Reason, c.Message)
		}
	}
	meta.SetStatusCondition(conditions, c)
}

func (k *Keeper) finding(ctx context.Context, f addon, err error) *status.Finding {
	switch finding := status.FindingOf(err); {
	case finding != nil:
		return finding
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		k.Report.RequeueWithin(time.Second)
	default:
		log.FromContext(ctx).Error(err, "an add-on failed", "condition", f.condition)
		k.Report.RequeueWithin(retry)
	}
	return status.Wait(status.Retrying, err.Error())
}
