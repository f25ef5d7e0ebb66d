package scrape

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/children"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

var running = protocol.Content{
	Env:   []protocol.Var{{Name: "MINIO_ROOT_PASSWORD", Value: "hunter2hunter2"}, {Name: "MINIO_ROOT_USER", Value: "root"}},
	Pools: protocol.Pools{{StatefulSet: "a", Servers: 1}},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newCluster has a Prometheus with that spec in another namespace, unless it is "".
func newCluster(t *testing.T, spec string) client.WithWatch {
	scheme := runtime.NewScheme()
	must(t, corev1.AddToScheme(scheme))
	c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "ns", Labels: map[string]string{"team": "a"}}}).Build()
	if spec != "" {
		var object unstructured.Unstructured
		must(t, yaml.Unmarshal([]byte("{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {namespace: monitoring, name: main}, spec: "+spec+"}"), &object))
		must(t, c.Create(t.Context(), &object))
	}
	return c
}

func newKeeper(c client.Client, name string, paths ...string) Keeper {
	tenant := &v2.Tenant{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}
	tenant.Spec.PrometheusOperatorScrapeMetricsPaths = paths
	return Keeper{
		Client: c, Reader: c, Applier: children.New(c, c), Tenant: tenant, ClusterDomain: "cluster.local",
		Labels: map[string]string{"release": "main"}, Memory: &Memory{}, Now: time.Unix(1e9, 0),
	}
}

func versions(t *testing.T, c client.Client) map[string]string {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(configKind.GroupVersion().WithKind("ScrapeConfigList"))
	must(t, c.List(t.Context(), &list))
	found := map[string]string{}
	for _, item := range list.Items {
		found[item.GetName()] = item.GetResourceVersion()
	}
	return found
}

const selectsAll = "{scrapeConfigSelector: {}, scrapeConfigNamespaceSelector: {}}"

func TestTenantsLeaveEachOthersJobsAlone(t *testing.T) {
	c := newCluster(t, selectsAll)
	one, two, off := newKeeper(c, "one"), newKeeper(c, "two", defaultPath, "/minio/metrics/v3/api"), newKeeper(c, "off")
	must(t, errors.Join(one.Keep(t.Context(), running), two.Keep(t.Context(), running)))
	before := versions(t, c)
	if got := slices.Sorted(maps.Keys(before)); !slices.Equal(got, []string{"one-minio-job-0", "two-minio-job-0", "two-minio-job-1"}) {
		t.Fatalf("the jobs are %v", got)
	}
	one.Now, two.Now = one.Now.Add(time.Hour), two.Now.Add(time.Hour)
	must(t, errors.Join(off.Remove(t.Context()), one.Keep(t.Context(), running), two.Keep(t.Context(), running)))
	if after := versions(t, c); !maps.Equal(before, after) {
		t.Fatalf("the jobs went from %v to %v", before, after)
	}
	must(t, two.Remove(t.Context()))
	if after := versions(t, c); !maps.Equal(after, map[string]string{"one-minio-job-0": before["one-minio-job-0"]}) {
		t.Fatalf("the jobs are %v", after)
	}
}

func TestAPrometheusThatWillNotScrapeIsAWarning(t *testing.T) {
	for spec, text := range map[string]string{
		"":         "no Prometheus or PrometheusAgent",
		selectsAll: "",
		"{scrapeConfigSelector: {matchLabels: {release: main}}, scrapeConfigNamespaceSelector: {matchLabels: {team: a}}}": "",
		"{}":                         "monitoring/main has no scrapeConfigSelector",
		"{scrapeConfigSelector: {}}": "has no scrapeConfigNamespaceSelector",
		"{scrapeConfigSelector: {matchLabels: {release: other}}}":                             "wants the labels release=other",
		"{scrapeConfigSelector: {}, scrapeConfigNamespaceSelector: {matchLabels: {team: b}}}": "namespaces with the labels team=b",
	} {
		err := newKeeper(newCluster(t, spec), "t").Keep(t.Context(), running)
		finding, _ := errors.AsType[*status.Finding](err)
		if (text == "") != (err == nil) || (err != nil && (finding == nil || finding.Stalled || !strings.Contains(finding.Message, text))) {
			t.Errorf("%s: %v", spec, err)
		}
	}
	withoutCRDs := interceptor.NewClient(newCluster(t, ""), interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			return &meta.NoKindMatchError{}
		},
	})
	k := newKeeper(withoutCRDs, "t")
	if finding, _ := errors.AsType[*status.Finding](k.Keep(t.Context(), running)); finding == nil || finding.Reason != NoPrometheus {
		t.Errorf("without the CRDs: %v", finding)
	}
	must(t, k.Remove(t.Context()))
}

func TestBadPathsStall(t *testing.T) {
	for _, path := range []string{"", "minio/v2/metrics/cluster", "http://elsewhere/minio/v2/metrics/cluster", "/bucket/object"} {
		c := newCluster(t, selectsAll)
		finding, _ := errors.AsType[*status.Finding](newKeeper(c, "t", defaultPath, path).Keep(t.Context(), running))
		if finding == nil || !finding.Stalled || !strings.Contains(finding.Message, "[1]") || len(versions(t, c)) > 0 {
			t.Errorf("%q: %v", path, finding)
		}
	}
}
