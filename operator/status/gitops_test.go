package status

import (
	"os"
	"regexp"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// builtIn is how Argo CD's own check for this kind reads the states that we write.
func builtIn(state string) string {
	switch state {
	case "Initialized":
		return "Healthy"
	case "Pool Decommissioning Not Allowed":
		return "Degraded"
	}
	return "Progressing"
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	default:
		return lua.LNil
	}
	return table
}

// documentedConfig returns the manual's addition to the ConfigMap argocd-cm.
func documentedConfig(t *testing.T) (config map[string]string) {
	page, err := os.ReadFile("../../docs/tasks/argo-cd-and-flux.md")
	if err == nil {
		err = yaml.Unmarshal(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1], &config)
	}
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// documentedCheck runs the manual's script with what Argo CD gives one by default.
func documentedCheck(t *testing.T, object map[string]any) string {
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, object))
	if err := state.DoString(documentedConfig(t)["resource.customizations.health.minio.min.io_Tenant"]); err != nil {
		t.Fatal(err)
	}
	return state.GetField(state.Get(-1), "status").String()
}

func TestFluxAndArgoCDJudgeRightly(t *testing.T) {
	judgeEachState(t, func(tenant *v2.Tenant, object map[string]any) (own, documented string) {
		return builtIn(tenant.Status.CurrentState), documentedCheck(t, object)
	})
}

func judgeEachState(t *testing.T, argo func(*v2.Tenant, map[string]any) (own, documented string)) {
	for _, c := range []struct {
		name     string
		findings []*Finding
		edited   bool
		// want is kstatus, Argo CD's own check, and the manual's.
		want string
	}{
		{"ready", nil, false, "Current Healthy Healthy"},
		{"edited", nil, true, "InProgress Healthy Progressing"},
		{"staging", []*Finding{Wait(Staging, "m")}, false, "InProgress Progressing Progressing"},
		{"rolling", []*Finding{Wait(ReplacingPods, "m")}, false, "InProgress Progressing Progressing"},
		{"a pod is down", []*Finding{Wait(PodsUnavailable, "m")}, false, "InProgress Progressing Progressing"},
		{"unapproved", []*Finding{Wait(AwaitingApproval, "m")}, false, "Current Healthy Healthy"},
		{"outside a window", []*Finding{Wait(AwaitingWindow, "m"), Wait(Settling, "m")}, false, "Current Healthy Healthy"},
		{"outside a window, then edited", []*Finding{Wait(AwaitingWindow, "m")}, true, "InProgress Healthy Progressing"},
		{"outside a window, and still staging", []*Finding{Wait(AwaitingWindow, "m"), Wait(Staging, "m")}, false, "InProgress Progressing Progressing"},
		{"unapproved, and a pod is down", []*Finding{Wait(AwaitingApproval, "m"), Wait(PodsUnavailable, "m")}, false, "InProgress Progressing Progressing"},
		{"paused", []*Finding{Wait(Paused, "m")}, false, "InProgress Progressing Suspended"},
		{"stalled while it changes", []*Finding{Wait(Staging, "m"), Stall(InvalidConfiguration, "m")}, false, "Failed Progressing Degraded"},
		{"stalled, then fixed", []*Finding{Stall(InvalidSpec, "m")}, true, "InProgress Progressing Progressing"},
		{"a pool is not drained", []*Finding{Stall(PoolNotDrained, "m")}, false, "Failed Degraded Degraded"},
	} {
		tenant := &v2.Tenant{}
		tenant.SetGroupVersionKind(v2.GroupVersion.WithKind(v2.Kind))
		tenant.Generation, tenant.Status.CurrentState = 3, CurrentState(c.findings)
		if SetConditions(tenant, c.findings); c.edited {
			tenant.Generation++
		}
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(tenant)
		if err != nil {
			t.Fatal(err)
		}
		flux, err := kstatus.Compute(&unstructured.Unstructured{Object: object})
		if err != nil {
			t.Fatal(err)
		}
		own, documented := argo(tenant, object)
		if got := strings.Join([]string{flux.Status.String(), own, documented}, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
