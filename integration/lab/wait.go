//go:build integration

package lab

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Patience is how long a wait lasts before it fails the test. It is no measure of speed.
const Patience = 2 * time.Minute

const pollInterval = 200 * time.Millisecond

// Eventually waits until check returns nil.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	Within(t, Patience, what, check)
}

// Within is Eventually with another limit.
func Within(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(start) > limit {
			t.Fatalf("waited %v until %s: %v", limit, what, err)
		}
		time.Sleep(pollInterval)
	}
	if took := time.Since(start); took > time.Second {
		t.Logf("%s after %.1f s: %s", time.Now().Format(time.TimeOnly), took.Seconds(), what)
	}
}

// Consistently fails the test if check returns an error at any time during the period.
func Consistently(t testing.TB, period time.Duration, what string, check func() error) {
	t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(pollInterval) {
		if err := check(); err != nil {
			t.Fatalf("it no longer holds that %s: %v", what, err)
		}
	}
}

// Equal is a check for Eventually, Consistently and Must.
func Equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

// HasCondition checks that the condition is true for the current spec, and that
// its "reason: message" holds all the given texts.
func HasCondition(tenant *v2.Tenant, kind string, texts ...string) error {
	c := meta.FindStatusCondition(tenant.Status.Conditions, kind)
	ok := c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == tenant.Generation
	for _, text := range texts {
		ok = ok && strings.Contains(c.Reason+": "+c.Message, text)
	}
	if ok {
		return nil
	}
	problem := fmt.Sprintf("at generation %d, %s is not true with %q", tenant.Generation, kind, texts)
	for _, c := range tenant.Status.Conditions {
		problem += fmt.Sprintf("\n  %s=%s (generation %d) %s: %s", c.Type, c.Status, c.ObservedGeneration, c.Reason, c.Message)
	}
	return errors.New(problem)
}

// WaitCondition waits for HasCondition.
func (tn *Tenant) WaitCondition(kind string, texts ...string) metav1.Condition {
	tn.T.Helper()
	var tenant *v2.Tenant
	Eventually(tn.T, fmt.Sprintf("the tenant is %s %q", kind, texts), func() error {
		tenant = tn.Get()
		return HasCondition(tenant, kind, texts...)
	})
	return *meta.FindStatusCondition(tenant.Status.Conditions, kind)
}

// WaitReady waits until the tenant and its pods are ready and every server runs
// the committed generation, whose number it returns. Right after an edit of a
// Secret or an annotation that is still true of the old generation: use Change.
func (tn *Tenant) WaitReady() int64 {
	tn.T.Helper()
	return tn.WaitNewer(0)
}

// Change calls edit, and waits until a newer generation is in effect.
func (tn *Tenant) Change(edit func()) int64 {
	tn.T.Helper()
	before := tn.Get().Status.Config.Committed
	edit()
	return tn.WaitNewer(before)
}

// WaitNewer is WaitReady for a generation whose number is above the given one.
func (tn *Tenant) WaitNewer(than int64) (committed int64) {
	tn.T.Helper()
	Eventually(tn.T, fmt.Sprintf("the tenant is ready above generation %d", than), func() error {
		tenant := tn.Get()
		if err := HasCondition(tenant, v2.ConditionReady); err != nil {
			return err
		}
		if committed = tenant.Status.Config.Committed; committed <= than {
			return fmt.Errorf("generation %d is committed", committed)
		}
		return tn.runsEverywhere(committed)
	})
	return committed
}

func (tn *Tenant) runsEverywhere(number int64) error {
	rec, err := tn.ReadRecord()
	if err != nil {
		return err
	}
	if rec.Committed == nil || int64(rec.Committed.Number) != number {
		return fmt.Errorf("the record commits %+v, and the status %d", rec.Committed, number)
	}
	pods := map[string]corev1.Pod{}
	for _, pod := range tn.Pods() {
		pods[pod.Name] = pod
	}
	for _, name := range rec.Committed.Pools.Members() {
		pod := pods[name]
		if !IsReady(&pod) {
			return fmt.Errorf("%s is not ready", name)
		}
		if err := Equal(name+" runs", pod.Annotations[names.RunningGeneration], strconv.FormatInt(number, 10)); err != nil {
			return err
		}
	}
	return nil
}

// WaitProposed waits for a proposal whose number is above the given one, and returns the status that shows it.
func (tn *Tenant) WaitProposed(above int64) (config v2.ConfigStatus) {
	tn.T.Helper()
	Eventually(tn.T, "a generation is proposed", func() error {
		if config = tn.Get().Status.Config; config.Proposed <= above {
			return fmt.Errorf("status.config is %+v", config)
		}
		return nil
	})
	return config
}

// WaitApplied waits until the given pods, or else all, have that generation on disk.
func (tn *Tenant) WaitApplied(number int64, pods ...string) {
	tn.T.Helper()
	if len(pods) == 0 {
		pods = tn.PodNames()
	}
	Eventually(tn.T, fmt.Sprintf("generation %d is applied", number), func() (err error) {
		for _, pod := range pods {
			err = errors.Join(err, Equal(pod, tn.Pod(pod).Annotations[names.AppliedGeneration], strconv.FormatInt(number, 10)))
		}
		return err
	})
}

// IsReady reports whether a pod is ready and not being deleted.
func IsReady(pod *corev1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}
