package plugin

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/snapshot"
	"lockstep.local/lockstep/operator/status"
	"lockstep.local/lockstep/protocol"
)

func tenantWith(findings ...*status.Finding) *v2.Tenant {
	tenant := &v2.Tenant{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "store", Generation: 1}}
	tenant.Status.Config = v2.ConfigStatus{Proposed: 2, ProposedID: "abc", Committed: 1, Verified: 1}
	status.SetConditions(tenant, findings)
	return tenant
}

// afterAnEdit makes the status rest on a Secret that has gone since.
func afterAnEdit(tenant *v2.Tenant) *v2.Tenant {
	tenant.Status.Inputs.Secrets = map[string]string{"config": "7"}
	return tenant
}

func run(t *testing.T, tenant *v2.Tenant, args string, others ...client.Object) (string, int) {
	return runThrough(t, interceptor.Funcs{}, tenant, args, others...)
}

// runThrough lets a test act in the middle of a command.
func runThrough(t *testing.T, calls interceptor.Funcs, tenant *v2.Tenant, args string, others ...client.Object) (string, int) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), v2.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	c := cluster{Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(tenant).WithObjects(others...).WithInterceptorFuncs(calls).Build(), namespace: "ns"}
	cmd := newCommand(func() (cluster, error) { return c, nil })
	var out strings.Builder
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SetIn(strings.NewReader("{apiVersion: v1, kind: Service, metadata: {name: s}}"))
	cmd.SetArgs(strings.Split(args, " "))
	code := ExitCode(cmd.ExecuteContext(t.Context()))
	return out.String(), code
}

func TestExitCodesAndOutput(t *testing.T) {
	waiting, stalled := status.Wait(status.AwaitingApproval, "m"), status.Stall(status.InvalidSpec, "bad\x1b[2J")
	for _, c := range []struct {
		tenant *v2.Tenant
		args   string
		code   int
		text   string
	}{
		{tenantWith(), "status store --exit-code", 0, "Ready:"},
		{tenantWith(waiting), "status store", 0, "kubectl lockstep -n ns approve store abc"},
		{tenantWith(waiting), "status store --exit-code -o json", ExitPending, `"reason": "AwaitingApproval"`},
		{tenantWith(stalled), "status store --exit-code", ExitStalled, "bad [2J"},
		{tenantWith(stalled), "status -A --exit-code -o yaml", ExitStalled, "state: Stalled"},
		{tenantWith(), "status other", ExitError, "not found"},
		{tenantWith(), "status store -o xml", ExitError, "use json or yaml"},
		{tenantWith(waiting), "approve store xyz", ExitError, `"abc"`},
		// Neither the Ready nor the Stalled from before the annotation is its outcome.
		{tenantWith(), "restart store --wait --timeout 50ms", ExitPending, "waiting for the operator"},
		{tenantWith(stalled), "restart store --wait --timeout 50ms", ExitPending, "waiting for the operator"},
		{tenantWith(), "wait store", 0, "tenant/store is in effect"},
		{tenantWith(stalled), "wait store", ExitStalled, "InvalidSpec: bad [2J"},
		{tenantWith(waiting), "wait store --timeout 50ms", ExitPending, "AwaitingApproval"},
		{afterAnEdit(tenantWith()), "wait store --timeout 50ms", ExitPending, "to see Secret config"},
		{afterAnEdit(tenantWith(stalled)), "wait store --timeout 50ms", ExitPending, "to see Secret config"},
		{tenantWith(), "history store", 0, "No change"},
		{tenantWith(), "pause store -o yaml", 0, "paused: true"},
		{tenantWith(), "resume store --wait", 0, "tenant/store resumed"},
		{tenantWith(), "plan -f -", ExitError, "left out: v1 Service s"},
		{tenantWith(), "__complete restart st", 0, "store\n"},
		{tenantWith(), "__complete approve store ", 0, "abc\n"},
	} {
		if out, code := run(t, c.tenant, c.args); code != c.code || !strings.Contains(out, c.text) {
			t.Errorf("%s: exit code %d:\n%s", c.args, code, out)
		}
	}
}

func TestServersThatAreStartingDoNotServe(t *testing.T) {
	view := summarize(tenantWith(status.Wait(status.Verifying, "m")))
	view.Health, view.Pods = v2.HealthGreen, []Pod{{Ready: true, Phase: "starting", Problem: "the same"}, {Ready: true, Phase: "starting", Problem: "the same"}}
	if text := view.text(); !strings.Contains(text, "not yet, the servers are starting") || strings.Count(text, "the same") != 1 || strings.Contains(text, "What to do") {
		t.Error(text)
	}
}

func TestStatusShowsDrivesAndProgress(t *testing.T) {
	tenant := tenantWith(status.Wait(status.Healing, "m"))
	tenant.Status.HealthStatus, tenant.Status.QuorumMargin, tenant.Status.DrivesHealing = v2.HealthYellow, new(int32(0)), 1
	tenant.Status.DegradedServers = []v2.ServerStatus{{Pod: "store-a-0", DrivesOffline: 1, DrivesHealing: 1, ObjectsHealed: 3, ObjectsToHeal: 9}}
	tenant.Status.Pools = []v2.PoolStatus{{Name: "a", Drain: &v2.DrainStatus{State: v2.DrainRunning, Percent: 40, ObjectsMoved: 7, BytesMoved: 2048}}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}, Status: corev1.PodStatus{
		Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		ContainerStatuses: []corev1.ContainerStatus{{Name: names.MinIOContainer, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
	}}
	pod.Annotations = map[string]string{names.AppliedGeneration: "1", names.RunningGeneration: "1"}
	committed := &protocol.Ref{Number: 1, Pools: protocol.Pools{{StatefulSet: "store-a", Servers: 11, Drives: 4}}}
	text := observation{tenant, snapshot.Pods{"store-a-0": pod}, &protocol.Record{Committed: committed}}.overview().text()
	for _, pattern := range []string{
		`store-a-0 +true +1 +1 +- +serving +3/4 \(1 healing\)`, `store-a-9 +false +- +- +does not exist +down +0/4\nstore-a-10 `,
		`margin 0`, `drain of pool a: Running, 40%, 7 objects \(2.0 KiB\)`, `healing: 3 of about 9`, `1 of 11 pods`,
	} {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no %s in:\n%s", pattern, text)
		}
	}
}
