package plugin

import (
	"github.com/spf13/cobra"

	"lockstep.local/lockstep/operator/adopt"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// Adoption is what adopt --dry-run prints.
type Adoption struct {
	Passed bool `json:"passed"`
	adopt.Report
}

func adoptCommand(connect connector) *cobra.Command {
	a := action{"adopt TENANT", "Take over a tenant that minio/operator made", 1, v2.AdoptAnnotation, always(adopt.Consent), "adoption requested", isReady}
	cmd, o := a.command(connect)
	dryRun := cmd.Flags().Bool("dry-run", false, "Only run the checks that need not reach a pod, and say what adoption would do")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "wait")
	annotate := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *dryRun {
			return checkAdoption(cmd, connect, args[0], o.output)
		}
		return annotate(cmd, args)
	}
	return cmd
}

func checkAdoption(cmd *cobra.Command, connect connector, name string, output format) error {
	tenant, c, err := connect.load(cmd.Context(), name)
	if err != nil {
		return err
	}
	found, err := adopt.Check(cmd.Context(), c, tenant, adopt.Options{})
	if err != nil {
		return err
	}
	answer := Adoption{found.Passed(), found}
	if err := output.print(cmd.OutOrStdout(), answer); err != nil || answer.Passed {
		return err
	}
	return &verdict{ExitStalled, "tenant " + name + " cannot be adopted yet"}
}

func (a Adoption) text() string {
	var checks, notes table
	for _, check := range a.Results {
		checks.row(check.Check, string(check.Outcome), check.Message)
	}
	for _, note := range a.Notes {
		notes.row("Note:", note)
	}
	return checks.String() + notes.String()
}
