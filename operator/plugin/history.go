package plugin

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lockstep.local/lockstep/operator/changes"
	"lockstep.local/lockstep/operator/status"
)

// History is what history prints. The oldest change comes first.
type History struct {
	Items []changes.Change `json:"items"`
	// open is how the change that has not ended stands.
	open string
}

func historyCommand(connect connector) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use: "history TENANT", Short: "List the last changes that restarted, replaced or drained anything",
		Args: cobra.ExactArgs(1), ValidArgsFunction: connect.completeTenant,
		RunE: func(cmd *cobra.Command, args []string) error {
			tenant, c, err := connect.load(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			items, err := changes.ReadHistory(cmd.Context(), c, tenant)
			if err != nil {
				return err
			}
			history := History{Items: append([]changes.Change{}, items...), open: "UnderWay"}
			if view := summarize(tenant); view.Reason == status.AwaitingApproval || view.Reason == status.AwaitingWindow || view.stalled() {
				history.open = view.Reason
			}
			return output.print(cmd.OutOrStdout(), history)
		},
	}
	output.addTo(cmd)
	return cmd
}

func (h History) text() string {
	if len(h.Items) == 0 {
		return "No change has called for a disruption yet.\n"
	}
	when := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Local().Format(time.RFC3339)
	}
	var t table
	t.row("ID", "SEEN", "ENDED", "OUTCOME", "APPROVED BY", "PAUSE", "SETTINGS")
	for _, c := range h.Items {
		t.row(c.ID, when(c.Seen), when(c.Ended), cmp.Or(string(c.Outcome), h.open), c.ApprovedBy, c.Pause(), cmp.Or(strings.Join(c.Settings, ", "), c.Summary()))
	}
	return t.String()
}
