//go:build integration

package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// children returns, as YAML, every object that the operator made for the tenant.
func children(tn *lab.Tenant) string {
	tn.T.Helper()
	return tn.Kubectl("get", "pods,statefulsets,services,configmaps,secrets,serviceaccounts,roles,rolebindings,persistentvolumeclaims",
		"--selector", v2.TenantLabel, "--output", "yaml")
}

func TestMetadata(t *testing.T) {
	t.Parallel()
	const pod, tracking = "store-a-0", "argocd.argoproj.io/instance"
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	lab.Run(t, "kubectl", "label", "namespace", tn.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	tn.Object.Labels = map[string]string{tracking: "app", "team": "storage"}
	tn.Object.Annotations = map[string]string{"example.com/owner": "storage"}
	tn.Start()

	t.Run("nothing of the Tenant is handed down", func(t *testing.T) {
		all := children(tn.In(t))
		for text, want := range map[string]bool{"name: " + pod: true, tracking: false, "example.com/owner": false} {
			lab.Must(t, lab.Equal("some child has "+text, strings.Contains(all, text), want))
		}
	})

	t.Run("pools' and propagated keys arrive, in order of precedence", func(t *testing.T) {
		tn := tn.In(t)
		tn.Kubectl("label", "statefulset", "store-a", "foreign=kept")
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Annotations[v2.PropagateLabelsAnnotation] = "team"
			tenant.Annotations[v2.PropagateAnnotationsAnnotation] = "*"
			shared := map[string]string{"from": "shared", "both": "shared", v2.TenantLabel: "other"}
			own := map[string]string{"both": "pool", v2.PoolLabel: "other"}
			tenant.Spec.PoolsMetadata = &v2.Metadata{Labels: shared, Annotations: shared}
			tenant.Spec.Pools[0].Labels, tenant.Spec.Pools[0].Annotations = own, own
		})
		tn.WaitCondition(v2.ConditionReconciling, "will pause")
		tn.WaitReady()
		var set appsv1.StatefulSet
		tn.Read("store-a", &set)
		for _, meta := range []v2.Metadata{{Labels: set.Labels, Annotations: set.Annotations}, {Labels: tn.Pod(pod).Labels, Annotations: tn.Pod(pod).Annotations}} {
			l, a := meta.Labels, meta.Annotations
			lab.Must(t, errors.Join(
				lab.Equal("labels", fmt.Sprint([]string{l["from"], l["both"], l["team"], l[v2.TenantLabel], l[v2.PoolLabel], l[tracking]}), "[shared pool storage store a ]"),
				lab.Equal("annotations", fmt.Sprint([]string{a["from"], a["both"], a["example.com/owner"], a[v2.PropagateLabelsAnnotation]}), "[shared pool storage ]"),
			))
		}
		lab.Must(t, lab.Equal("the Service's label", liveService(tn, "minio").Labels["team"], "storage"))
	})

	t.Run("kubectl apply and hand edits of a pod replace nothing", func(t *testing.T) {
		tn := tn.In(t)
		before := tn.Snapshot()
		tn.Kubectl("label", "pod", pod, "by=hand", "from-")
		tn.Kubectl("annotate", "pod", pod, "by=hand", v2.TemplateHashAnnotation+"-")
		tenant := tn.Get()
		tenant.APIVersion, tenant.Kind, tenant.ResourceVersion, tenant.ManagedFields = v2.GroupVersion.String(), v2.Kind, "", nil
		tenant.Spec.ExposeServices, tenant.Status = &v2.ExposeServices{Console: true}, v2.TenantStatus{}
		manifest, err := yaml.Marshal(tenant)
		lab.Must(t, err)
		path := filepath.Join(t.TempDir(), "tenant.yaml")
		lab.Must(t, os.WriteFile(path, manifest, 0o600))
		tn.Kubectl("apply", "--filename", path)
		tn.WaitReady()
		lab.Must(t, before.Restarted(0))
		lab.Must(t, lab.Equal("some child has kubectl's annotation", strings.Contains(children(tn), "last-applied-configuration"), false))
	})

	t.Run("our keys go with the spec, and those of others stay", func(t *testing.T) {
		tn := tn.In(t)
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Annotations, tenant.Spec.PoolsMetadata = nil, nil
			tenant.Spec.Pools[0].Labels, tenant.Spec.Pools[0].Annotations = nil, nil
		})
		tn.WaitReady()
		all := children(tn)
		for text, want := range map[string]bool{"foreign: kept": true, "both:": false, "from:": false, "team:": false, "example.com/owner": false} {
			lab.Must(t, lab.Equal("some child has "+text, strings.Contains(all, text), want))
		}
	})
}
