//go:build integration && long

package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// reportFootprint measures what Lockstep adds to the leader's pod of an idle tenant.
func reportFootprint(b *testing.B, tn *lab.Tenant) {
	const idleFor = 30 * time.Second
	before, writes := tn.Usage(leaderPod, names.AgentBinary), len(tn.APIWrites())
	time.Sleep(idleFor)
	b.ReportMetric(100*(tn.Usage(leaderPod, names.AgentBinary).CPU-before.CPU).Seconds()/idleFor.Seconds(), "idle-agent-%-of-a-core")
	b.ReportMetric(float64(len(tn.APIWrites())-writes), "idle-API-writes")
	for _, write := range tn.APIWrites()[writes:] {
		b.Log("written while idle:", write)
	}
	var resident float64
	for _, program := range []string{names.AgentBinary, names.InstalledLauncher, names.SupervisorBinary} {
		usage := tn.Usage(leaderPod, program)
		b.Logf("%s: %.1f MiB resident, %.1f MiB of it private", program, usage.Resident, usage.Private)
		resident += usage.Resident
	}
	b.ReportMetric(resident, "MiB-resident")
}

// The tenants' pods exist but get no node: one machine cannot run 800 servers.
// The test leaves the API server gigabytes larger, so it has a lab to itself.
func TestFootprintFollowsTenantsAlone(t *testing.T) {
	const tenants, servers, secrets, limitMiB = 200, 4, 400, 100
	lab.Serial(t)
	ctx, pool := context.Background(), lab.Unbindable(lab.Pool("a", servers, 1))
	first := lab.NewTenant(t, pool)
	first.Object.Scheduler.Name = "nobody"
	here := client.InNamespace(first.Namespace)

	start := lab.StopOperator(t)
	var creating errgroup.Group
	creating.SetLimit(4)
	for i := range secrets {
		creating.Go(func() error {
			data := make([]byte, corev1.MaxSecretSize-1024)
			_, _ = rand.Read(data) // documented never to fail
			meta := metav1.ObjectMeta{Namespace: first.Namespace, Name: fmt.Sprint("unrelated-", i)}
			return lab.Client.Create(ctx, &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"release": data}})
		})
	}
	lab.Must(t, creating.Wait())
	for i := range tenants {
		tn := first.Neighbour(fmt.Sprint("t", i), pool)
		tn.Object.Scheduler, tn.Object.Spec.Services = first.Object.Scheduler, &v2.Services{MinIO: &v2.Service{Name: tn.Name}}
		tn.Create()
	}
	start()

	// Each tenant's status shows that the operator has seen it with its pods.
	lab.Within(t, 4*lab.Patience, "every tenant waits for its pods", func() error {
		time.Sleep(2 * time.Second) // these lists are large
		var all v2.TenantList
		pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
		lab.Must(t, lab.Client.List(ctx, &all, here))
		lab.Must(t, lab.Client.List(ctx, pods, here))
		for _, tenant := range all.Items {
			if err := lab.HasCondition(&tenant, v2.ConditionReconciling, "is not scheduled"); err != nil {
				return fmt.Errorf("%s: %w", tenant.Name, err)
			}
		}
		return lab.Equal("pods", len(pods.Items), tenants*servers)
	})
	check := func(when string) {
		usage := lab.OperatorUsage(t)
		t.Logf("%s: %.0f MiB resident, %.0f MiB of it private; %.0f MiB at the peak", when, usage.Resident, usage.Private, usage.Peak)
		if usage.Peak >= limitMiB {
			t.Errorf("the operator passed %d MiB", limitMiB)
		}
	}
	check("having created them")

	start = lab.StopOperator(t)
	last := first.Neighbour(fmt.Sprint("t", tenants-1))
	last.Edit(func(t *v2.Tenant) { t.Spec.Pools[0].Labels = map[string]string{"edited": "true"} })
	start()
	last.WaitCondition(v2.ConditionReconciling)
	check("after a restart")
}
