//go:build integration

package integration

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// neverValid gives, for manifests that no release of minio/operator had a schema for, what the refusal must name.
var neverValid = map[string]string{
	"07.yaml": `unknown field "spec.mountpath"`,        // misspelt, and a pool has the tenant chart's "size"
	"26.yaml": `unknown field "spec.pools[0].ingress`,  // the tenant chart's values, pasted into a pool
	"34.yaml": `unknown field "spec.volumesPerServer"`, // a pool's fields, directly under spec
}

func TestPublishedManifests(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("../../shared/tenants/*.yaml")
	if len(paths) == 0 {
		t.Skip("there are no published manifests in ../shared/tenants, beside the checkout")
	}
	namespace := lab.NewTenant(t).Namespace
	for _, path := range paths {
		data, err := os.ReadFile(path)
		lab.Must(t, err)
		manifest := &unstructured.Unstructured{}
		lab.Must(t, yaml.Unmarshal(data, manifest))
		manifest.SetNamespace(namespace)
		err = lab.Client.Create(context.Background(), manifest, client.DryRunAll, client.FieldValidation("Strict"))
		switch want := neverValid[filepath.Base(path)]; {
		case want == "" && err != nil:
			t.Errorf("%s: %v", path, err)
		case want != "" && (err == nil || !strings.Contains(err.Error(), want)):
			t.Errorf("%s: got %v, want a refusal of %s", path, err, want)
		}
	}
	t.Logf("%d manifests, of which %d were never valid", len(paths), len(neverValid))
}

func TestSchemaRefusals(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1), lab.Pool("", 4, 1), lab.Pool("", 4, 1))
	// Without its Secret the tenant stalls, so no server starts.
	lab.Must(t, lab.Client.Create(context.Background(), tn.Object.DeepCopy()))
	for _, c := range []struct {
		want string
		edit func(*v2.TenantSpec)
	}{
		{"add a pool", func(s *v2.TenantSpec) { s.Pools[0].Servers = 6 }},
		{"add a pool", func(s *v2.TenantSpec) { s.Pools[0].VolumesPerServer = 2 }},
		{"must be unique", func(s *v2.TenantSpec) { s.Pools[1].Name = "a" }},
		{"at least 1 items", func(s *v2.TenantSpec) { s.Pools = []v2.Pool{} }},
		{"Unsupported value", func(s *v2.TenantSpec) { s.Restart = &v2.Restart{Policy: "manual"} }},
		{"cannot be headless", func(s *v2.TenantSpec) { s.Services = &v2.Services{MinIO: &v2.Service{ClusterIP: "None"}} }},
	} {
		if err := tn.TryEdit(func(tenant *v2.Tenant) { c.edit(&tenant.Spec) }); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
