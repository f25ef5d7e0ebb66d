package plugin

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

func statusCommand(load loader) *cobra.Command {
	return &cobra.Command{
		Use: "status TENANT", Short: "Show what a tenant waits for, and each pod's generations", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			tenant, c, err := load(cmd, args[0])
			if err != nil {
				return err
			}
			var pods corev1.PodList
			err = c.List(cmd.Context(), &pods, client.InNamespace(tenant.Namespace), client.MatchingLabels{v2.TenantLabel: tenant.Name}, client.HasLabels{v2.PoolLabel})
			if err != nil {
				return err
			}
			return printStatus(cmd.OutOrStdout(), tenant, pods.Items)
		},
	}
}

func printStatus(out io.Writer, t *v2.Tenant, list []corev1.Pod) error {
	w, s := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), t.Status
	for _, c := range s.Conditions {
		if c.Status == metav1.ConditionTrue {
			fmt.Fprintf(w, "%s:\t%s: %s\n", c.Type, c.Reason, c.Message)
		}
	}
	if s.ObservedGeneration != t.Generation {
		fmt.Fprintln(w, "Note:\tthe operator has not yet seen the last edit")
	}
	fmt.Fprintf(w, "Generations:\tproposed %d (ID %s), committed %d, verified %d\n", s.Config.Proposed, s.Config.ProposedID, s.Config.Committed, s.Config.Verified)
	fmt.Fprintf(w, "Drives:\t%d online, %d offline, %d healing\n", s.DrivesOnline, s.DrivesOffline, s.DrivesHealing)
	fmt.Fprintln(w, "\nPOD\tREADY\tAPPLIED\tRUNNING\tPROBLEM")
	for _, pod := range list {
		pods := status.Pods{pod.Name: &pod}
		problem := cmp.Or(pods.Down(pod.Name), pods.Agent(pod.Name).Problem)
		if peers := pods.Agent(pod.Name).Unreachable; problem == "" && len(peers) > 0 {
			problem = "cannot reach " + status.List(peers)
		}
		fmt.Fprintf(w, "%s\t%t\t%s\t%s\t%s\n", pod.Name, pods.Ready(pod.Name),
			cmp.Or(pod.Annotations[names.AppliedGeneration], "-"), cmp.Or(pod.Annotations[names.RunningGeneration], "-"), cmp.Or(problem, "-"))
	}
	return w.Flush()
}
