package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/annotations"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// action sets one annotation of a Tenant.
type action struct {
	use, short string
	args       int
	annotation string
	// value returns "" to remove the annotation.
	value   func(t *v2.Tenant, args []string) (string, error)
	done    string
	reached goal
}

type actionOptions struct {
	output  format
	wait    bool
	timeout time.Duration
}

func always(value string) func(*v2.Tenant, []string) (string, error) {
	return func(*v2.Tenant, []string) (string, error) { return value, nil }
}

func annotatingCommands(connect connector) []*cobra.Command {
	now := func(*v2.Tenant, []string) (string, error) { return time.Now().UTC().Format(time.RFC3339Nano), nil }
	var commands []*cobra.Command
	for _, a := range []action{
		{"restart TENANT", "Restart every server together", 1, v2.RestartAnnotation, now, "restart requested", isRestarted},
		{"approve TENANT ID", "Let a change that waits for approval or a window go on now", 2, v2.ApproveAnnotation, waitingID, "approved", isReady},
		{"pause TENANT", "Hold every restart and roll", 1, v2.PausedAnnotation, always("true"), "paused", isPaused},
		{"resume TENANT", "End a pause", 1, v2.PausedAnnotation, always(""), "resumed", isResumed},
	} {
		cmd, _ := a.command(connect)
		commands = append(commands, cmd)
	}
	return commands
}

// waitingID refuses an ID that would approve nothing.
func waitingID(t *v2.Tenant, args []string) (string, error) {
	if id := summarize(t).approvable(); args[1] != id && args[1] != t.Status.Config.ProposedID {
		return "", fmt.Errorf("the change has the ID %q, not %q", id, args[1])
	}
	return args[1], nil
}

// user is who the API server takes the caller for, or "" if it does not say.
func (c cluster) user(ctx context.Context) string {
	var review authenticationv1.SelfSubjectReview
	if c.Create(ctx, &review) != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

func (a action) command(connect connector) (*cobra.Command, *actionOptions) {
	o := &actionOptions{}
	cmd := &cobra.Command{
		Use: a.use, Short: a.short, Args: cobra.ExactArgs(a.args), ValidArgsFunction: connect.completeTenant,
		RunE: func(cmd *cobra.Command, args []string) error { return a.run(cmd, args, connect, o) },
	}
	o.output.addTo(cmd)
	cmd.Flags().BoolVar(&o.wait, "wait", false, "Show progress until it has taken effect")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 10*time.Minute, "How long --wait waits; 0 means for ever")
	return cmd, o
}

func (a action) run(cmd *cobra.Command, args []string, connect connector, o *actionOptions) error {
	tenant, c, err := connect.load(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	value, err := a.value(tenant, args)
	if err != nil {
		return err
	}
	values := map[string]string{a.annotation: value}
	if a.annotation == v2.ApproveAnnotation {
		if user := c.user(cmd.Context()); user != "" {
			values[v2.ApprovedByAnnotation] = value + " " + user
		}
	}
	patch := annotations.Patch{Values: values}.JSON()
	if err := c.Patch(cmd.Context(), tenant, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	if o.output == "" {
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "tenant/%s %s\n", tenant.Name, a.done); err != nil {
			return err
		}
	}
	seen := observation{tenant: tenant}
	if o.wait {
		seen, err = await(cmd, c, tenant, a.reached, o.timeout)
	}
	if o.output != "" {
		err = errors.Join(err, o.output.print(cmd.OutOrStdout(), seen.overview()))
	}
	return err
}
