package plugin

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// action sets one annotation of a Tenant.
type action struct {
	use, short string
	args       int
	annotation string
	// value returns "" to remove the annotation.
	value func(t *v2.Tenant, args []string) (string, error)
	done  string
}

func annotatingCommands(load loader) []*cobra.Command {
	always := func(value string) func(*v2.Tenant, []string) (string, error) {
		return func(*v2.Tenant, []string) (string, error) { return value, nil }
	}
	var commands []*cobra.Command
	for _, a := range []action{
		{"restart TENANT", "Restart every server together", 1, v2.RestartAnnotation, always(time.Now().UTC().Format(time.RFC3339Nano)), "restart requested"},
		{"approve TENANT ID", "Approve a generation under restart.policy Manual", 2, v2.ApproveAnnotation, proposedID, "approved"},
		{"pause TENANT", "Hold every restart and roll", 1, v2.PausedAnnotation, always("true"), "paused"},
		{"resume TENANT", "End a pause", 1, v2.PausedAnnotation, always(""), "resumed"},
	} {
		commands = append(commands, &cobra.Command{
			Use: a.use, Short: a.short, Args: cobra.ExactArgs(a.args),
			RunE: func(cmd *cobra.Command, args []string) error { return a.run(cmd, args, load) },
		})
	}
	return commands
}

// proposedID refuses an ID that would approve nothing.
func proposedID(t *v2.Tenant, args []string) (string, error) {
	if id := t.Status.Config.ProposedID; args[1] != id {
		return "", fmt.Errorf("the proposed generation has the ID %q, not %q", id, args[1])
	}
	return args[1], nil
}

func (a action) run(cmd *cobra.Command, args []string, load loader) error {
	tenant, c, err := load(cmd, args[0])
	if err != nil {
		return err
	}
	value, err := a.value(tenant, args)
	if err != nil {
		return err
	}
	before := tenant.DeepCopy()
	if metav1.SetMetaDataAnnotation(&tenant.ObjectMeta, a.annotation, value); value == "" {
		delete(tenant.Annotations, a.annotation)
	}
	if err := c.Patch(cmd.Context(), tenant, client.MergeFrom(before)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "tenant/%s %s\n", tenant.Name, a.done)
	return err
}
