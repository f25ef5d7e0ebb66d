package plugin

import (
	"github.com/spf13/cobra"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

func adoptCommand(connect connector) *cobra.Command {
	a := action{"adopt TENANT", "Take over a tenant that minio/operator made", 1, v2.AdoptAnnotation, always("true"), "adoption requested", isReady}
	cmd, _ := a.command(connect)
	return cmd
}
