package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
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

// cancelAfter takes 0 for never. It sets no deadline, under which the client would refuse the last requests as if the cluster had failed.
func cancelAfter(ctx context.Context, timeout time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	if timeout <= 0 {
		return ctx, cancel
	}
	timer := time.AfterFunc(timeout, cancel)
	return ctx, func() { timer.Stop(); cancel() }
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
	ctx, cancel := cancelAfter(cmd.Context(), timeout)
	defer cancel()
	began, last, steps := time.Now(), observation{tenant: annotated}, newSteps(cmd.ErrOrStderr())
	err := follow(ctx, cmd, func(ctx context.Context) (bool, error) {
		now, err := c.observe(ctx, annotated.Name)
		if err != nil {
			return false, err
		}
		last = now
		view, done := now.overview(), reached(annotated, now)
		// What ends NodeGone is an annotation on PVCs, which a newer status of the Tenant need not have seen.
		changed := view.Reason != status.NodeGone && !equality.Semantic.DeepEqual(now.tenant.Status.Conditions, annotated.Status.Conditions)
		fresh := changed || time.Since(began) > stallPatience
		line := view.step()
		if !done && (view.State == v2.ConditionReady || (view.State == v2.ConditionStalled && !fresh)) {
			line = "waiting for the operator"
		}
		steps.tell(line)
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
