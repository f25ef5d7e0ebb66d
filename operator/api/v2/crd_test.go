package v2

import (
	"os"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

// kubectl apply keeps the whole object, as JSON, in an annotation.
func TestCRDFitsIntoAnAnnotation(t *testing.T) {
	manifest, err := os.ReadFile("../../../charts/lockstep/files/minio.min.io_tenants.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if data, err := yaml.YAMLToJSON(manifest); err != nil || len(data) > 250<<10 {
		t.Errorf("%d bytes, %v", len(data), err)
	}
}

func TestOldNamesAndPaths(t *testing.T) {
	tenant := &Tenant{Spec: TenantSpec{Pools: []Pool{{Name: "p"}, {}}}}
	tenant.Name = "t"
	if got := tenant.PVCName(tenant.NamedPools()[1], 3, 0); got != "0-t-ss-1-3" {
		t.Errorf("the claim of an unnamed pool and template is %s", got)
	}
	for mountPath, want := range map[string][]string{
		"":       {"/export", "/export0", "/export1"},
		"data":   {"/data", "/data0", "/data1"},
		"/data/": {"/data", "/data/0", "/data/1"},
	} {
		tenant.Spec.MountPath = mountPath
		if got := slices.Concat(tenant.DrivePaths(1), tenant.DrivePaths(2)); !slices.Equal(got, want) {
			t.Errorf("mountPath %q: %v", mountPath, got)
		}
	}
}
