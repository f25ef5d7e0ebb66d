//go:build integration && long

package integration

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestLongRoll(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1)).Start()
	load := tn.StartLoad()

	t.Run("new resources wait out a pause and then roll one pod at a time", func(t *testing.T) {
		tn := tn.In(t)
		before := podsNow(tn)
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Annotations = map[string]string{v2.PausedAnnotation: "true"}
			tenant.Spec.Pools[0].Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")}
		})
		lab.Eventually(t, "status names the check", func() error { return statusSays(tn, "store-a-3 is next, held by check NotPaused") })
		lab.Must(t, lab.Equal("pods gone while paused", before.gone(tn), 0))
		tn.Annotate(v2.PausedAnnotation, "")
		awaitRoll(tn, before)
		for _, pod := range tn.Pods() {
			lab.Must(t, lab.Equal(pod.Name, pod.Spec.Containers[0].Resources.Requests.Memory().String(), "16Mi"))
		}
	})

	for _, c := range []struct {
		name, says string
		edit       func(spec *v2.TenantSpec, on bool)
	}{
		{"cannot be scheduled", "is not scheduled", func(spec *v2.TenantSpec, on bool) {
			spec.Pools[0].NodeSelector = map[bool]map[string]string{true: {"no": "such-node"}}[on]
		}},
		{"crashes", "CrashLoopBackOff", func(spec *v2.TenantSpec, on bool) {
			spec.InitContainers = map[bool][]corev1.Container{true: {{Name: "crash", Image: lab.MinIOImage, Command: []string{"/bin/false"}}}}[on]
		}},
	} {
		t.Run("a template that "+c.name+" stops at one pod, which the revert repairs", func(t *testing.T) {
			tn := tn.In(t)
			before := podsNow(tn)
			tn.Edit(func(tenant *v2.Tenant) { c.edit(&tenant.Spec, true) })
			lab.Eventually(t, "status names the pod", func() error { return statusSays(tn, "store-a-3", c.says) })
			lab.Consistently(t, 2*time.Second, "one pod is gone", func() error { return lab.Equal("gone", before.gone(tn), 1) })
			declare(tn, func(spec *v2.TenantSpec) { c.edit(spec, false) })
			lab.Must(t, lab.Equal("pods replaced in all", before.gone(tn), 1))
		})
	}

	t.Run("none of that failed a request", func(t *testing.T) { lab.Must(t, lab.Equal("failed requests", load.Finish().Failed, 0)) })

	t.Run("a second eviction waits until every server sees every drive", func(t *testing.T) {
		tn := tn.In(t)
		waitEvictable(tn, "store-a-0")
		old := tn.Pod("store-a-0").UID
		// The new pod gets a higher address than any so far. It turns ready with
		// two of its peers, while the third cannot reach it.
		highest := slices.MaxFunc(tn.Pods(), func(a, b corev1.Pod) int {
			return netip.MustParseAddr(a.Status.PodIP).Compare(netip.MustParseAddr(b.Status.PodIP))
		}).Status.PodIP
		const cut = "ip %s > %s tcp dport %d reject with tcp reset"
		heal := tn.FilterEachWay("store-a-2",
			[]string{fmt.Sprintf(cut, "saddr", highest, names.MinIOPort)}, []string{fmt.Sprintf(cut, "daddr", highest, names.MinIOPort)})
		lab.Must(t, evict(tn, "store-a-0"))
		lab.Eventually(t, "the evicted pod is ready again", func() error {
			pod := tn.Pod("store-a-0")
			return lab.Equal("back", pod.UID != old && lab.IsReady(pod), true)
		})
		tn.WaitCondition(v2.ConditionEvictionsHeld, "sees 3 of 4 drives")
		// The two that cannot reach each other still miss writes, so no catch-up can end.
		lab.Eventually(t, "the tenant is not ready", func() error {
			ready := meta.FindStatusCondition(tn.Get().Status.Conditions, v2.ConditionReady)
			return lab.Equal(ready.Message, ready.Status == metav1.ConditionFalse && strings.Contains(ready.Message, "sees 3 of 4 drives"), true)
		})
		if err := evict(tn, "store-a-1", client.DryRunAll); !apierrors.IsTooManyRequests(err) {
			t.Fatalf("the second eviction: %v", err)
		}
		heal()
		waitEvictable(tn, "store-a-1")
	})

	t.Run("a server that listens but cannot join gets no traffic and does not count", func(t *testing.T) {
		tn := tn.In(t)
		var peers []string
		for _, pod := range tn.Pods()[:3] {
			peers = append(peers, pod.Status.PodIP)
		}
		cut := "ip %s { " + strings.Join(peers, ", ") + " } tcp dport %d reject with tcp reset"
		tn.Filter("store-a-3", fmt.Sprintf(cut, "saddr", names.MinIOPort), fmt.Sprintf(cut, "daddr", names.MinIOPort))
		starts := tn.Starts()["store-a-3"]
		tn.Signal("store-a-3", lab.MinIOBinary, syscall.SIGKILL)
		lab.Eventually(t, "it listens again, and is not counted", func() error {
			_, _, err := tn.Fetch("store-a-3", "/minio/health/live")
			return errors.Join(err, lab.Equal("starts", tn.Starts()["store-a-3"], starts+1),
				lab.Equal("available", tn.Get().Status.AvailableReplicas, 3), statusSays(tn, "store-a-3"))
		})
		lab.Consistently(t, 3*time.Second, "it stays unready", func() error { return lab.Equal("ready", lab.IsReady(tn.Pod("store-a-3")), false) })
		if err := evict(tn, "store-a-1", client.DryRunAll); !apierrors.IsTooManyRequests(err) {
			t.Fatalf("evicting another pod: %v", err)
		}
	})

	t.Run("the budget can be turned off", func(t *testing.T) {
		tn := tn.In(t)
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.DisruptionBudget = &v2.DisruptionBudget{Enabled: new(false)} })
		lab.Eventually(t, "it is gone", func() error {
			return lab.Equal("budgets", tn.Kubectl("get", "poddisruptionbudgets", "--output", "name"), "")
		})
	})
}
