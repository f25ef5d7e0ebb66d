//go:build integration && long

package integration

import (
	"errors"
	"os"
	"strings"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// From RELEASE.2025-04-03 on, MinIO serves no user until its identity provider has answered.
func TestLongAWrongIdentityProviderTakesNoTenantDown(t *testing.T) {
	t.Parallel()
	if server := os.Getenv("LAB_MINIO"); server == "" || strings.Fields(lab.Run(t, server, "--version"))[2] < "RELEASE.2025-04-03" {
		t.Skip("it needs a newer MinIO in LAB_MINIO")
	}
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2)).Start()
	good, before := tn.Record().Committed, tn.Snapshot()
	failsItsTrial(tn, "would serve no user until its identity provider answers: Unable to initialize OpenID", wrongOpenID...)
	lab.Must(t, before.Restarted(0))
	skipTrial(tn)
	lab.Eventually(t, "the agents have gone back", func() error {
		return errors.Join(lab.HasCondition(tn.Get(), v2.ConditionStalled, "GenerationFailed", "OpenID provider", "back on"), servesGeneration(tn, good))
	})
}
