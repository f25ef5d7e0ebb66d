//go:build integration

package integration

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestAdoptOneServer(t *testing.T) {
	t.Parallel()
	o := newOldTenant(t, 1)
	// A type that was set by hand stays while the spec has no exposeServices.
	o.services["minio"].Spec.Type = corev1.ServiceTypeNodePort
	o.start()
	data := o.NewLoad()
	lab.Must(t, data.Fill(context.Background(), 8))
	identity, before := o.identity(), o.Snapshot()

	o.Edit(func(tenant *v2.Tenant) { tenant.Spec.SubPath = "/data" })
	dryRun := func() (string, error) {
		return lab.Command("", "../dist/kubectl-lockstep", "adopt", o.Name, "--namespace", o.Namespace, "--dry-run")
	}
	if report, err := dryRun(); err != nil || !regexp.MustCompile(`Volumes\s+passed`).MatchString(report) {
		t.Errorf("the checks that need not ask MinIO: %v\n%s", err, report)
	}
	o.Edit(func(tenant *v2.Tenant) { tenant.Spec.MountPath = "/data" })
	if report, err := dryRun(); err == nil || !regexp.MustCompile(`Volumes\s+failed`).MatchString(report) {
		t.Errorf("the checks under another mountPath: %v\n%s", err, report)
	}
	o.Edit(func(tenant *v2.Tenant) { tenant.Spec.MountPath = "" })
	o.Annotate(v2.AdoptAnnotation, "true")
	o.WaitCondition(v2.ConditionStalled, "nothing was changed", `the servers run on "/export", but the spec gives "/export/data"`)
	lab.Must(t, errors.Join(before.Restarted(0), lab.Equal("Lockstep has made something", strings.Contains(o.Kubectl("get", "configmaps,secrets"), "lockstep"), false)))

	// minio/operator drops a line without export, so the server runs without it.
	o.SetConfig(lab.PublicMetrics)
	o.Edit(func(tenant *v2.Tenant) { tenant.Spec.SubPath = "" })
	o.waitAdopted()
	lab.Run(t, "../dist/kubectl-lockstep", "adopt", o.Name, "--namespace", o.Namespace, "--wait")
	o.WaitCondition("Adopted", "MINIO_PROMETHEUS_AUTH_TYPE is added")
	lab.Must(t, o.MetricsAnswer(http.StatusOK))
	data.Finish()
	lab.Must(t, errors.Join(lab.Equal("the objects", o.identity(), identity), lab.Equal("starts of MinIO", len(o.History()), 2)))
}
