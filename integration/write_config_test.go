//go:build integration

package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// canary stands for a secret value in a file that is refused.
const canary = "c4nary"

func TestWriteConfig(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2))
	tn.Config = []string{"export MINIO_SITE_NAME=north"}
	good := tn.ConfigEnv(tn.Config...)

	// The Secret may come after the Tenant, as it does in GitOps.
	lab.Must(t, lab.Client.Create(context.Background(), tn.Object.DeepCopy()))
	tn.WaitCondition(v2.ConditionStalled, tn.Object.Spec.Configuration.Name)
	tn.SetRawConfig(good)
	first := tn.WaitReady()
	before, load := tn.Snapshot(), tn.StartLoad()

	// Going from Stalled to Ready proves that the operator has read the fixed input.
	fix := func(tn *lab.Tenant, text string) {
		tn.T.Helper()
		setEnv(tn)
		tn.SetRawConfig(text)
		lab.Must(tn.T, lab.Equal("generation", tn.WaitReady(), first))
	}

	t.Run("bad input stalls", func(t *testing.T) {
		for _, bad := range badInputs(good) {
			t.Run(bad.name, func(t *testing.T) {
				tn := tn.In(t)
				bad.edit(tn)
				tn.WaitCondition(v2.ConditionStalled, bad.cause...)
				if lab.HasCondition(tn.Get(), v2.ConditionReady) == nil {
					t.Error("the tenant is both Stalled and Ready")
				}
				lab.Must(t, tn.Conceals(canary))
				fix(tn, good)
			})
		}
	})

	t.Run("the same meaning is the same generation", func(t *testing.T) {
		plain := strings.ReplaceAll(good, "export ", "")
		quoted := func(q string) string { return strings.NewReplacer("=", "="+q, "\n", q+"\n").Replace(good) }
		head, rest, _ := strings.Cut(good, "\n")
		for name, text := range map[string]string{
			"no export":                plain,
			"double quotes":            quoted(`"`),
			"single quotes":            quoted(`'`),
			"comments after quotes":    strings.ReplaceAll(quoted(`"`), "\n", " # a note\n"),
			"CRLF":                     strings.ReplaceAll(quoted(`"`), "\n", "\r\n"),
			"BOM":                      "\uFEFF" + plain,
			"comments and blank lines": "# MINIO_SITE_NAME=south\n\n" + strings.ReplaceAll(good, "\n", "\n  \n  # it's a note\n"),
			"another order":            rest + head,
		} {
			t.Run(name, func(t *testing.T) {
				tn := tn.In(t)
				tn.SetRawConfig("broken")
				tn.WaitCondition(v2.ConditionStalled)
				fix(tn, text)
			})
		}
	})

	lab.Must(t, before.Restarted(0))
	load.FinishWithoutFailures()

	t.Run("values arrive intact", func(t *testing.T) {
		tn := tn.In(t)
		want := map[string]string{
			"MINIO_BROWSER_REDIRECT_URL": "https://console.example.com",
			"MINIO_NOTE_EQUALS":          "a=b==",
			"MINIO_NOTE_SPACES":          " two  words ",
			"MINIO_NOTE_DOLLAR":          "$HOME ${HOME} $(id) `id` \\n",
			"MINIO_NOTE_QUOTES":          `it's "so" # and so`,
			"MINIO_NOTE_QUOTED":          `"wrapped"`,
		}
		tn.Password = `p=ss $word "it's"!`
		lines := []string{"# a comment"}
		for name, value := range want {
			lines = append(lines, fmt.Sprintf("export %s='%s'", name, value))
		}
		want["MINIO_NOTE_SPEC"] = `'a' = "b" $c`
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Annotations = map[string]string{v2.PausedAnnotation: "true"}
			tenant.Spec.Env = []corev1.EnvVar{{Name: "MINIO_NOTE_SPEC", Value: want["MINIO_NOTE_SPEC"]}}
		})
		tn.SetConfig(lines...)
		tn.Change(func() { tn.Annotate(v2.PausedAnnotation, "") })

		// MinIO's own account, given after it has parsed the file that the agent wrote.
		info, err := tn.Admin(lab.Service).ServerInfo(t.Context())
		lab.Must(t, err)
		lab.Must(t, lab.Equal("servers", len(info.Servers), 2))
		for _, server := range info.Servers {
			for name, value := range want {
				if got := server.MinioEnvVars[name]; got != value {
					t.Errorf("%s has %s=%q, want %q", server.Endpoint, name, got, value)
				}
			}
		}
	})
}

type badInput struct {
	name  string
	edit  func(*lab.Tenant)
	cause []string
}

// badInputs spoils a good file of four lines, whose second is the password.
func badInputs(good string) []badInput {
	file := func(text string) func(*lab.Tenant) { return func(tn *lab.Tenant) { tn.SetRawConfig(text) } }
	password := strings.SplitAfter(good, "\n")[1]
	return []badInput{
		{"no equals sign", file(good + "MINIO_TOKEN " + canary), []string{"line 5", "'='"}},
		{"open quote", file(good + "\nMINIO_TOKEN='" + canary), []string{"line 6", "quote"}},
		{"comment after a value", file(good + "MINIO_TOKEN=" + canary + " # note"), []string{"line 5", "#"}},
		{"value that MinIO takes for an address", file(good + "MINIO_TOKEN=env" + canary), []string{"line 5", "env://"}},
		{"substitution as the password", file(strings.Replace(good, password, "MINIO_ROOT_PASSWORD=$(cat /"+canary+")\n", 1)), []string{"line 2", "nothing expands"}},
		{"no password", file(strings.Replace(good, password, "", 1)), []string{"MINIO_ROOT_PASSWORD"}},
		{"short password", file(strings.Replace(good, password, "MINIO_ROOT_PASSWORD="+canary+"\n", 1)), []string{"line 2", "MINIO_ROOT_PASSWORD", "8"}},
		{"no key", func(tn *lab.Tenant) {
			tn.SetSecret(tn.Object.Spec.Configuration.Name, map[string]string{"config.txt": canary})
		}, []string{"store-config", lab.ConfigKey}},
		{"no Secret", func(tn *lab.Tenant) {
			tn.Delete(tn.Object.Spec.Configuration.Name, &corev1.Secret{})
		}, []string{"store-config"}},
		{"no source", func(tn *lab.Tenant) {
			setEnv(tn, envFromSecret("MINIO_TOKEN", "absent", "token"))
		}, []string{"MINIO_TOKEN", "absent"}},
		{"source of two lines", func(tn *lab.Tenant) {
			tn.SetSecret("source", map[string]string{"token": canary + "\nMINIO_BROWSER=off"})
			setEnv(tn, envFromSecret("MINIO_TOKEN", "source", "token"))
		}, []string{"MINIO_TOKEN", "line"}},
	}
}
