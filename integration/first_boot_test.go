//go:build integration

package integration

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/operator/volumes"
)

// removeTenant leaves only the PVCs and the configuration.
func removeTenant(tn *lab.Tenant) {
	tn.T.Helper()
	tn.Kubectl("delete", "tenant", tn.Name)
	lab.Eventually(tn.T, "the tenant's objects are gone", func() error {
		gone := func(name string, kind client.Object) error {
			return lab.Equal(name+" exists", lab.Client.Get(tn.T.Context(), tn.Key(name), kind) == nil, false)
		}
		return errors.Join(lab.Equal("pods", len(tn.Pods()), 0), gone(tn.Name+"-a", &appsv1.StatefulSet{}),
			gone(names.Record(tn.Name), &corev1.ConfigMap{}), gone(names.GenerationSecret(tn.Name), &corev1.Secret{}))
	})
}

func unstamp(tn *lab.Tenant) { tn.Kubectl("annotate", "pvc", "--all", volumes.StampAnnotation+"-") }

// wantUnformatted checks that MinIO has not touched a folder of a claim.
func wantUnformatted(tn *lab.Tenant, claim, subPath string) {
	tn.T.Helper()
	_, err := os.Stat(filepath.Join(tn.VolumeDir(claim), subPath, ".minio.sys"))
	lab.Must(tn.T, lab.Equal(claim+" is untouched", errors.Is(err, os.ErrNotExist), true))
}

// wantRefused fails at once if MinIO starts instead.
func wantRefused(tn *lab.Tenant, act func(), texts ...string) {
	tn.T.Helper()
	before := len(tn.History())
	act()
	lab.Eventually(tn.T, "the drives are refused, or MinIO starts", func() error {
		if len(tn.History()) > before {
			return nil
		}
		return lab.HasCondition(tn.Get(), v2.ConditionStalled, append(texts, status.UnfitDrives)...)
	})
	lab.Must(tn.T, lab.Equal("starts of MinIO", len(tn.History())-before, 0))
}

func TestFirstBootFindsAStoreAtAnotherPath(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1)).Start()
	data := newBlobs(tn)
	data.put("kept", 1<<10)
	removeTenant(tn)
	unstamp(tn)

	tn.Object.Spec.SubPath = "/data"
	wantRefused(tn, func() { tn.Create() }, "PVC data0-store-a-0 holds a MinIO store in /.")
	wantUnformatted(tn, "data0-store-a-0", "data")

	tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.SubPath = "" })
	tn.WaitReady()
	lab.Eventually(t, "the Service answers", func() error { _, _, err := tn.Fetch(lab.Service, "/"); return err })
	data.verify()
}
