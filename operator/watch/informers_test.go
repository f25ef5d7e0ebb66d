package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// cacheOf watches Tenants on a mock of the API server, where each namespace that is not gone has one good and one bad.
func cacheOf(t *testing.T, informers *Informers, gone *sync.Map) cache.Cache {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, rest, _ := strings.Cut(r.URL.Path, "/namespaces/")
		namespace, _, _ := strings.Cut(rest, "/")
		w.Header().Set("Content-Type", "application/json")
		switch _, refused := gone.Load(namespace); {
		case refused:
			status := apierrors.NewForbidden(schema.GroupResource{Resource: "tenants"}, "", fmt.Errorf("User cannot list resource in the namespace %q", namespace)).ErrStatus
			status.Kind, status.APIVersion = "Status", "v1"
			w.WriteHeader(http.StatusForbidden)
			_ = json.NewEncoder(w).Encode(status)
		case r.URL.Query().Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			_, _ = fmt.Fprintf(w, `{"kind":"TenantList","apiVersion":"minio.min.io/v2","metadata":{"resourceVersion":"1"},"items":[
				{"metadata":{"namespace":%[1]q,"name":"bad"},"spec":{"sideCars":{"resources":{"limits":{"cpu":"1e1.5"}}}}},
				{"metadata":{"namespace":%[1]q,"name":"good"}}]}`, namespace)
		}
	}))
	t.Cleanup(server.Close)
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(v2.GroupVersion.WithKind(v2.Kind), meta.RESTScopeNamespace)
	mapper.Add(v2.GroupVersion.WithKind(v2.Kind+"List"), meta.RESTScopeNamespace)
	options := cache.Options{Scheme: runtime.NewScheme(), Mapper: mapper}
	_ = v2.AddToScheme(options.Scheme)
	ours, _ := CacheOptions(informers.Namespaces)
	options.DefaultNamespaces = ours.DefaultNamespaces
	c, err := informers.NewCache(&rest.Config{Host: server.URL}, options)
	if err == nil {
		_, err = c.GetInformer(t.Context(), &v2.Tenant{})
	}
	if err != nil {
		t.Fatal(err)
	}
	if informers.Ready(nil) == nil {
		t.Error("it is ready before it has listed anything")
	}
	go func() { _ = c.Start(t.Context()) }()
	return c
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatal("never happened:", what)
	}
}

func TestANamespaceThatIsGoneStopsNoOther(t *testing.T) {
	t.Parallel()
	informers, gone := &Informers{Namespaces: []string{"team", "team-b"}}, &sync.Map{}
	gone.Store("team-b", true)
	c := cacheOf(t, informers, gone)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if !c.WaitForCacheSync(ctx) {
		t.Fatal("the manager would wait for ever:", informers.Ready(nil))
	}
	var tenants v2.TenantList
	err := c.List(ctx, &tenants, client.InNamespace("team"))
	if err != nil || len(tenants.Items) != 2 || !slices.Equal(informers.Refused(), []string{"team-b"}) {
		t.Fatalf("%d tenants, %v; refused in %v", len(tenants.Items), err, informers.Refused())
	}
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if err := c.List(brief, &tenants, client.InNamespace("team-b")); err == nil || !strings.Contains(err.Error(), "check its Role") {
		t.Error("what cannot be read is taken for empty:", err)
	}

	gone.Clear()
	eventually(t, "the namespace is back", func() bool { return informers.Refused() == nil })
	if err := c.Get(ctx, client.ObjectKey{Namespace: "team-b", Name: "good"}, &v2.Tenant{}); err != nil {
		t.Error(err)
	}
}

func TestAnOperatorThatSeesNothingIsNotReady(t *testing.T) {
	t.Parallel()
	for want, watched := range map[string][]string{"every watched namespace": {"team"}, "forbidden": nil} {
		informers, gone := &Informers{Namespaces: watched}, &sync.Map{}
		gone.Store(strings.Join(watched, ""), true)
		cacheOf(t, informers, gone)
		eventually(t, "the probe says "+want, func() bool { return strings.Contains(fmt.Sprint(informers.Ready(nil)), want) })
	}
}

func TestAWatchThatKeepsFailingEndsReadiness(t *testing.T) {
	t.Parallel()
	informers := &Informers{}
	cacheOf(t, informers, &sync.Map{})
	eventually(t, "it is ready", func() bool { return informers.Ready(nil) == nil })
	lost := &informer{SharedIndexInformer: informers.all[0].SharedIndexInformer}
	informers.all = append(informers.all, lost)
	informers.note(lost, context.DeadlineExceeded)
	brief := informers.Ready(nil)
	lost.since = lost.since.Add(-staleAfter)
	informers.note(lost, context.DeadlineExceeded)
	lasting := informers.Ready(nil)
	informers.note(lost, nil)
	if after := informers.Ready(nil); brief != nil || lasting == nil || after != nil {
		t.Errorf("at first %v, then %v, and afterwards %v", brief, lasting, after)
	}
}
