package charts

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func TestDeletingInstallYAMLTakesNoTenantAlong(t *testing.T) {
	identify := func(objects []object) (ids []string) {
		for _, o := range objects {
			ids = append(ids, o.Kind+" "+o.Metadata.Name)
		}
		return slices.Sorted(slices.Values(ids))
	}
	chart, folder := identify(installed(t)), t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "../build/manifests.sh", "helm", "lockstep", "v1.0.0", folder).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	kept, removed := decode(t, readFile(t, filepath.Join(folder, "crds.yaml"))), decode(t, readFile(t, filepath.Join(folder, "install.yaml")))
	for _, o := range removed {
		if o.Kind == "CustomResourceDefinition" || o.Kind == "Namespace" {
			t.Errorf("install.yaml has the %s %s", o.Kind, o.Metadata.Name)
		}
	}
	if both := identify(slices.Concat(kept[1:], removed)); kept[0].Kind != "Namespace" || len(both) != len(chart) {
		t.Errorf("the two files have %s and %v, but the chart has %v", kept[0].Kind, both, chart)
	}
}
