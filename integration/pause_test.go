//go:build integration

package integration

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// brief is load.Everything without the uploads that outlast any stop.
var brief = load.Mix{Buckets: load.Everything.Buckets, Tags: true, Deletes: true, Brief: true}

// failsNoRequest runs edits under a client that never retries.
func failsNoRequest(tn *lab.Tenant, edits func()) {
	tn.T.Helper()
	l := tn.StartLoadOf(brief)
	l.AwaitCalm()
	edits()
	l.AwaitCalm()
	l.FinishWithoutFailures()
}

// It has the machine to itself, since a starved MinIO takes longer over a request than a stop may wait.
func TestAnEditCostsNoRequest(t *testing.T) {
	tn := lab.NewTenant(t, fourServers())
	tn.Object.Spec.RequestAutoCert = new(true)
	lab.Run(t, "kubectl", "label", "namespace", tn.Namespace, "--overwrite", "pod-security.kubernetes.io/enforce=restricted")
	tn.Start().WaitAllDrivesSeen()
	failsNoRequest(tn, func() {
		before := tn.Snapshot()
		switchOnce(tn, http.StatusOK, func() { tn.SetConfig(lab.PublicMetrics, "MINIO_BROWSR=off") })
		lab.Eventually(t, "status warns of the name", func() error {
			return lab.Equal("warnings", strings.Join(tn.Get().Status.Warnings, "|"), "MinIO does not know the variable MINIO_BROWSR; did you mean MINIO_BROWSER?")
		})
		for words, setting := range map[string]string{
			"secret key format":         "MINIO_KMS_SECRET_KEY=not-a-key",
			"Invalid api configuration": "MINIO_API_REQUESTS_MAX=lots",
		} {
			failsItsTrial(tn, words, setting)
		}
		lab.Must(t, errors.Join(before.Restarted(1), tn.Conceals("not-a-key")))
	})
}

func failsItsTrial(tn *lab.Tenant, words string, settings ...string) {
	tn.T.Helper()
	tn.SetConfig(settings...)
	tn.WaitCondition(v2.ConditionStalled, "TrialFailed", words)
}
