package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

const (
	// Polling needs no more rights than one look, and outlives an outage of the API server.
	pollInterval = 500 * time.Millisecond
	pollTimeout  = 15 * time.Second
	// stallPatience is how long a stall from before the annotation is taken to be out of date.
	stallPatience = 15 * time.Second
)

// follow calls look until it is done. An error that may pass is told once, and ends nothing.
func follow(ctx context.Context, cmd *cobra.Command, look func(context.Context) (done bool, err error)) error {
	failing := false
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(outer context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(outer, pollTimeout)
		defer cancel()
		done, err := look(ctx)
		if done || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return true, err
		}
		if err != nil && !failing && outer.Err() == nil {
			warn(cmd, "cannot read the cluster, and keep trying: "+err.Error())
		}
		failing = err != nil
		return false, nil
	})
}

// goal reports whether an annotation has had its effect. annotated is the
// Tenant as the annotation left it. The operator writes a status only over the
// version that it read, so any later status has taken the annotation in.
type goal func(annotated *v2.Tenant, now observation) bool

func isReady(_ *v2.Tenant, now observation) bool {
	view := summarize(now.tenant)
	return view.Observed && view.State == v2.ConditionReady
}

func isRestarted(annotated *v2.Tenant, now observation) bool {
	was := annotated.Status.Config
	return now.tenant.Status.Config.Committed > max(was.Proposed, was.Committed) && isReady(annotated, now)
}

func isPaused(_ *v2.Tenant, now observation) bool {
	return now.record != nil && now.record.Paused && now.record.Round == nil && now.record.Replacing == nil
}

func isResumed(annotated *v2.Tenant, now observation) bool {
	return (now.record == nil || !now.record.Paused) && isReady(annotated, now)
}

// await prints progress until the goal is reached, and returns the last that it saw.
func await(cmd *cobra.Command, c cluster, annotated *v2.Tenant, reached goal, timeout time.Duration) (observation, error) {
	// Under a deadline, the client would refuse the last requests as if the cluster had failed.
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	if timeout > 0 {
		defer time.AfterFunc(timeout, cancel).Stop()
	}
	began := time.Now()
	last, told := observation{tenant: annotated}, ""
	err := follow(ctx, cmd, func(ctx context.Context) (bool, error) {
		now, err := c.observe(ctx, annotated.Name)
		if err != nil {
			return false, err
		}
		last = now
		view, done := now.overview(), reached(annotated, now)
		fresh := !equality.Semantic.DeepEqual(now.tenant.Status.Conditions, annotated.Status.Conditions) || time.Since(began) > stallPatience
		line := strings.Join(append([]string{view.headline()}, view.progress()...), "; ")
		if !done && (view.State == v2.ConditionReady || (view.State == v2.ConditionStalled && !fresh)) {
			line = "waiting for the operator"
		}
		if line != told {
			told = line
			warn(cmd, fmt.Sprintf("%5.1fs  %s", time.Since(began).Seconds(), line))
		}
		if !done && fresh && view.Observed && view.State == v2.ConditionStalled {
			return true, &verdict{ExitStalled, "the tenant is stalled; " + view.Advice}
		}
		return done, nil
	})
	if errors.Is(err, context.Canceled) && cmd.Context().Err() == nil {
		err = &verdict{ExitPending, fmt.Sprintf("not done after %v; the annotation stays, and the operator goes on", timeout)}
	}
	return last, err
}
