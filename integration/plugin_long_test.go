//go:build integration && long

package integration

import (
	"bufio"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/status"
)

func wantExit(tn *lab.Tenant, code int, stdin string, args ...string) string {
	tn.T.Helper()
	out, got := runPlugin(tn, stdin, args...)
	lab.Must(tn.T, lab.Equal(strings.Join(args, " ")+" exits with", got, code))
	return out
}

// tenantManifest is the tenant and its Secret as a user would keep them.
func tenantManifest(tn *lab.Tenant) string {
	tenant, secret := tn.Object.DeepCopy(), &corev1.Secret{StringData: map[string]string{lab.ConfigKey: tn.ConfigEnv(tn.Config...)}}
	tenant.SetGroupVersionKind(v2.GroupVersion.WithKind(v2.Kind))
	secret.APIVersion, secret.Kind, secret.Name = "v1", "Secret", tenant.Spec.Configuration.Name
	first, errFirst := yaml.Marshal(secret)
	second, errSecond := yaml.Marshal(tenant)
	lab.Must(tn.T, errors.Join(errFirst, errSecond))
	return string(first) + "---\n" + string(second)
}

func kstatusOf(t testing.TB, manifest string) kstatus.Status {
	var object unstructured.Unstructured
	lab.Must(t, json.Unmarshal([]byte(manifest), &object))
	result, err := kstatus.Compute(&object)
	lab.Must(t, err)
	return result.Status
}

// planThenApply holds the plan against what follows kubectl apply.
func planThenApply(tn *lab.Tenant, kinds ...string) {
	tn.T.Helper()
	t, manifest := tn.T, tenantManifest(tn)
	committed, pods, starts, version := tn.Get().Status.Config.Committed, tn.Pods(), tn.Starts(), tn.Get().Generation
	var plan struct {
		Items []struct {
			Notes   []string
			Effects []struct {
				Kind, Reason string
				Items        []string
			}
		}
	}
	out, code := runPlugin(tn, manifest, "plan", "-f", "-", "--exit-code", "-o", "json")
	lab.Must(t, json.Unmarshal([]byte(out), &plan))
	runPlugin(tn, manifest, "plan", "-f", "-")
	lab.Must(t, errors.Join(lab.Equal("tenants", len(plan.Items), 1), lab.Equal("the spec's generation", tn.Get().Generation, version)))
	var predicted, rolled []string
	pauses, refusal, wantCode := 0, "", 0
	for _, e := range plan.Items[0].Effects {
		predicted, wantCode = append(predicted, e.Kind), max(wantCode, 2)
		switch e.Kind {
		case "Pause", "AddPool", "Drain":
			pauses++
		case "Roll":
			rolled = e.Items
		case "Refusal":
			refusal, wantCode = e.Reason, 3
		}
	}
	lab.Must(t, errors.Join(lab.Equal("effects", strings.Join(predicted, " "), strings.Join(kinds, " ")), lab.Equal("exit code", code, wantCode)))

	_, err := lab.Command(manifest, "kubectl", "apply", "-n", tn.Namespace, "-f", "-")
	lab.Must(t, err)
	judged := kstatus.CurrentStatus
	if refusal != "" {
		tn.WaitCondition(v2.ConditionStalled, refusal)
		judged = kstatus.FailedStatus
	} else {
		tn.WaitNewer(committed + int64(pauses) - 1)
	}
	lab.Must(t, lab.Equal("kstatus", kstatusOf(t, tn.Kubectl("get", "tenant", tn.Name, "-o", "json")), judged))
	made := int(tn.Get().Status.Config.Proposed - committed)
	generations := pauses
	if made == pauses+1 && strings.Contains(strings.Join(plan.Items[0].Notes, " "), "a second pause") {
		// The first of the two costs no pause if the second has replaced it before its round.
		generations, pauses = made, min(made, max(pauses, tn.Starts()[pods[0].Name]-starts[pods[0].Name]))
	}
	lab.Must(t, lab.Equal("generations", made, generations))
	for _, old := range pods {
		if slices.Contains(kinds, "Drain") && old.Labels[v2.PoolLabel] == "a" {
			continue
		}
		replaced, restarts := tn.Pod(old.Name).UID != old.UID, pauses
		if replaced {
			restarts++
		}
		lab.Must(t, errors.Join(lab.Equal(old.Name+" is replaced", replaced, slices.Contains(rolled, old.Name)),
			lab.Equal("starts of "+old.Name, tn.Starts()[old.Name]-starts[old.Name], restarts)))
	}
}

func TestLongPluginPredictsAndFollows(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 4))
	spec := &tn.Object.Spec
	spec.RequestAutoCert = new(true)
	step := inOrder(t, tn)

	step("a new tenant", func(t *testing.T, tn *lab.Tenant) {
		manifest := tenantManifest(tn)
		lab.Must(t, lab.Equal("it starts", strings.Contains(wantExit(tn, 0, manifest, "plan", "-f", "-"), "starts with these pools: a"), true))
		_, tenant, _ := strings.Cut(manifest, "---\n")
		created, err := lab.Command(tenant, "kubectl", "create", "-n", tn.Namespace, "-f", "-", "-o", "json", "--dry-run=server")
		lab.Must(t, err)
		lab.Must(t, lab.Equal("kstatus before the operator's first pass", kstatusOf(t, created), kstatus.InProgressStatus))
		_, err = lab.Command(manifest, "kubectl", "apply", "-n", tn.Namespace, "-f", "-")
		lab.Must(t, err)
		tn.WaitReady()
		lab.Eventually(t, "status has the drives", func() error {
			out, _ := runPlugin(tn, "", "status", tn.Name, "-o", "json")
			return lab.Equal("margin 1", strings.Contains(out, `"quorumMargin": 1`), true)
		})
		lab.Must(t, lab.Equal("the pod's row", strings.Contains(wantExit(tn, 0, "", "status", tn.Name, "--exit-code"), "serving  4/4"), true))
	})
	step("a comment", func(_ *testing.T, tn *lab.Tenant) {
		tn.Config = []string{"# nothing"}
		planThenApply(tn)
		wantExit(tn, 0, tenantManifest(tn), "plan", "-f", "-", "--server-side", "--exit-code")
	})
	step("a Service and a name in the certificate", func(_ *testing.T, tn *lab.Tenant) {
		spec.ExposeServices, spec.CertConfig = &v2.ExposeServices{Console: true}, &v2.CertConfig{DNSNames: []string{"store-console." + tn.Namespace + ".svc"}}
		planThenApply(tn, "LiveUpdate")
	})
	step("a name that needs a second certificate", func(_ *testing.T, tn *lab.Tenant) {
		spec.CertConfig.DNSNames = append(spec.CertConfig.DNSNames, "s3.example.test")
		planThenApply(tn, "Pause")
	})
	step("a password", func(_ *testing.T, tn *lab.Tenant) {
		tn.Password = "another-root-password"
		planThenApply(tn, "Pause")
	})
	step("the Secret and the Tenant at once", func(_ *testing.T, tn *lab.Tenant) {
		tn.Config, spec.Env = []string{lab.PublicMetrics}, []corev1.EnvVar{{Name: "MINIO_BROWSER", Value: "off"}}
		planThenApply(tn, "Pause")
	})
	step("a field that is left out, and new pods", func(_ *testing.T, tn *lab.Tenant) {
		spec.Env = nil
		planThenApply(tn, "Pause")
		spec.Pools[0].Labels = map[string]string{"tier": "gold"}
		planThenApply(tn, "Roll")
	})
	step("refusals", func(_ *testing.T, tn *lab.Tenant) {
		wantExit(tn, 3, strings.Replace(tenantManifest(tn), "requestAutoCert", "requestAutoSert", 1), "plan", "-f", "-")
		wantExit(tn, 3, "{apiVersion: v1, kind: Secret, metadata: {name: store-config}, data: {config.env: "+tn.Password+"}}", "plan", "-f", "-")
		tn.Config = []string{"MINIO_STORAGE_CLASS_STANDARD=EC:3"}
		planThenApply(tn, "Refusal")
		wantExit(tn, 3, "", "status", tn.Name, "--exit-code")
		tn.Config = []string{lab.PublicMetrics}
		planThenApply(tn)
	})
	step("a restart is held, watched and awaited", func(t *testing.T, tn *lab.Tenant) {
		watch := exec.CommandContext(t.Context(), pluginProgram, "status", tn.Name, "--watch", "-n", tn.Namespace)
		pipe, err := watch.StdoutPipe()
		lab.Must(t, errors.Join(err, watch.Start()))
		t.Cleanup(func() { _ = watch.Wait() })
		lines := bufio.NewScanner(pipe)
		sees := func(text string) {
			for lines.Scan() && !strings.Contains(lines.Text(), text) {
			}
			lab.Must(t, lab.Equal("the watch shows "+text, strings.Contains(lines.Text(), text), true))
		}
		sees(status.InEffect)
		before := tn.Snapshot()
		wantExit(tn, 0, "", "pause", tn.Name, "--wait")
		wantExit(tn, 2, "", "restart", tn.Name, "--wait", "--timeout", "2s")
		sees("resume store")
		lab.Must(t, errors.Join(before.Restarted(0), lab.Equal("kstatus", kstatusOf(t, tn.Kubectl("get", "tenant", tn.Name, "-o", "json")), kstatus.InProgressStatus)))
		wantExit(tn, 0, "", "resume", tn.Name, "--wait")
		lab.Must(t, before.Restarted(1))
		sees(status.InEffect)
		wantExit(tn, 0, "", "restart", tn.Name, "--wait")
		lab.Must(t, before.Restarted(2))
	})
	step("a pool comes, and one goes", func(_ *testing.T, tn *lab.Tenant) {
		spec.Pools = append(spec.Pools, lab.Pool("b", 1, 4))
		planThenApply(tn, "AddPool")
		spec.Pools[0].Decommission = true
		planThenApply(tn, "Drain")
	})
}

func TestLongAPlacementOnOneNodeIsWarnedOf(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, fourServers())
	wantText(t, wantExit(tn, 0, tenantManifest(tn), "plan", "-f", "-"), "nothing keeps the pods of pool a on different nodes")
	tn.Start()
	const warning = "losing node node-0 would lose write quorum"
	wantText(t, wantExit(tn, 0, tenantManifest(tn), "plan", "-f", "-"), warning)
	wantText(t, wantExit(tn, 0, "", "status", tn.Name), warning)
}
