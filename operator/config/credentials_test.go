package config

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

const rootUser = "export MINIO_ROOT_USER=root\n"

func withPassword(written string) string {
	return rootUser + "export MINIO_ROOT_PASSWORD=" + written + "\n"
}

func wantRefusal(t *testing.T, input string, err error, texts ...string) {
	t.Helper()
	if _, invalid := errors.AsType[*Invalid](err); !invalid || strings.Contains(strings.ToLower(err.Error()), "hunter") {
		t.Errorf("%s: got %v, want an Invalid without the value", input, err)
		return
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v, want %q", input, err, text)
		}
	}
}

func TestPlaceholdersAreRefusedFromEverySource(t *testing.T) {
	for _, text := range []string{
		"$(cat /hunter2)", "$(HUNTER2)", "${HUNTER2}", "${HUNTER2:-other}", "$HUNTER2", "$X", "`cat hunter2`", "{{ .Values.hunter2 }}", "${{ secrets.HUNTER2 }}",
		"<your hunter2>", "<no value>", "<path:kv/data/s3#hunter2>", "%HUNTER2%", "__HUNTER2__", "#{hunter2}#", "CHANGE_ME",
		"ENC[AES256_GCM,data:hunter2,type:str]", "ref+vault://kv/s3#/hunter2", "op://prod/s3/hunter2", "vault:kv/data/s3#hunter2",
	} {
		for _, quote := range []string{"", `"`, "'"} {
			_, err := build(t, v2.TenantSpec{}, withPassword(quote+text+quote), Inputs{})
			wantRefusal(t, quote+text, err, "line 2: MINIO_ROOT_PASSWORD", "nothing expands")
		}
		_, err := build(t, withEnv(corev1.EnvVar{Name: envRootPass, Value: text}), rootUser, Inputs{})
		wantRefusal(t, text, err, "spec.env[0]: MINIO_ROOT_PASSWORD", "nothing expands")
	}
	_, err := build(t, withEnv(fromSecret(envRootPass, "values", "template", false)), rootUser, Inputs{})
	wantRefusal(t, "a Secret's key", err, "spec.env[0]", "nothing expands")
	_, err = build(t, withEnv(corev1.EnvVar{Name: envRootPass, Value: "prod-$(HUNTER2)"}), rootUser, Inputs{})
	wantRefusal(t, "a part of spec.env", err, "spec.env[0]", "nothing expands")
	for _, name := range []string{
		envRootUser, "MINIO_KMS_SECRET_KEY", "MINIO_IDENTITY_OPENID_CLIENT_SECRET_corp", "MINIO_IDENTITY_LDAP_LOOKUP_BIND_PASSWORD",
		"MINIO_AUDIT_WEBHOOK_AUTH_TOKEN", "MINIO_NOTIFY_POSTGRES_CONNECTION_STRING",
	} {
		_, err := build(t, v2.TenantSpec{}, credentials+name+`="a ${HUNTER2}"`, Inputs{})
		wantRefusal(t, name, err, "line 3: "+name, "nothing expands")
	}
}

func TestWhatAShellOrHelmWouldReadOtherwiseIsRefused(t *testing.T) {
	for written, cause := range map[string]string{
		`prod-${HUNTER2}`: "single quotes", `"$hunter2hunter2"`: "single quotes",
		strconv.Quote(`left"hunter2`): "escape", strconv.Quote(`left\hunter2`): "escape", strconv.Quote("left\thunter2"): "escape",
		`left\$hunter2`: "escape", `'it'\''s hunter2'`: "escape", `"1.2345678e+07"`: "Helm",
	} {
		_, err := build(t, v2.TenantSpec{}, withPassword(written), Inputs{})
		wantRefusal(t, written, err, "line 2", cause)
	}
}

func TestOddPasswordsStayPossible(t *testing.T) {
	for written, want := range map[string]string{
		`pa$$word$1`: `pa$$word$1`, `"pa$sword"`: `pa$sword`, `"CORP\user1"`: `CORP\user1`, `<a$b>c{d}e`: `<a$b>c{d}e`, `changeme`: `changeme`,
		`'left"mid\\right'`: `left"mid\\right`, `'$Abc12345'`: `$Abc12345`, "'a$(b)${c}`d`'": "a$(b)${c}`d`", `"password" # rotated in "May"`: `password`,
	} {
		if content, err := build(t, v2.TenantSpec{}, withPassword(written), Inputs{}); err != nil || content.Getenv(envRootPass) != want {
			t.Errorf("%s: got %q, %v", written, content.Getenv(envRootPass), err)
		}
	}
	content, err := build(t, withEnv(fromSecret(envRootPass, "values", "generated", false)), rootUser+`MINIO_SITE_COMMENT="${kept}"`, Inputs{})
	if err != nil || content.Getenv(envRootPass) != "hunter2$(x)`y`\\\"" || content.Getenv("MINIO_SITE_COMMENT") != "${kept}" {
		t.Errorf("a Secret's key, or a variable that is no credential: %v", err)
	}
}

// mounting has Secret values at dir.
func mounting(dir string) v2.TenantSpec {
	return v2.TenantSpec{
		AdditionalVolumes:      []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "values"}}}},
		AdditionalVolumeMounts: []corev1.VolumeMount{{Name: "v", MountPath: dir}},
	}
}

func TestRootCredentialsFromFiles(t *testing.T) {
	for _, c := range []struct{ dir, file, want string }{
		{"/creds", "MINIO_ROOT_USER_FILE=/creds/accesskey\nMINIO_ROOT_PASSWORD_FILE=/creds/secretkey", "old-root hunter2-old"},
		{"/run/secrets", "MINIO_ACCESS_KEY_FILE=accesskey\nMINIO_SECRET_KEY_FILE=secretkey", "old-root hunter2-old"},
		{"/creds", rootUser + "MINIO_ROOT_PASSWORD_FILE=/creds/token\nMINIO_SECRET_KEY_FILE=/creds/secretkey", "root hunter2-token"},
		{"/creds", withPassword("hunter2-old") + "MINIO_ROOT_PASSWORD_FILE=/creds/secretkey", "root hunter2-old"},
		{"/creds", credentials + "MINIO_ROOT_PASSWORD_FILE=", "root hunter2hunter2"},
	} {
		content, err := build(t, mounting(c.dir), c.file, Inputs{})
		if user, password := content.RootCredentials(); err != nil || user+" "+password != c.want {
			t.Errorf("%q: got %s %s, %v", c.file, user, password, err)
		}
	}
	opaque := mounting("/creds")
	opaque.AdditionalVolumes[0].VolumeSource = corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "secrets-store.csi.k8s.io"}}
	for _, c := range []struct {
		spec       v2.TenantSpec
		file, says string
	}{
		{v2.TenantSpec{}, rootUser + "MINIO_ROOT_PASSWORD_FILE=/vault/secrets/root", "line 2: MINIO_ROOT_PASSWORD_FILE names a file"},
		{opaque, rootUser + "MINIO_ROOT_PASSWORD_FILE=/creds/secretkey", "valueFrom.secretKeyRef"},
		{mounting("/creds"), rootUser + "MINIO_ROOT_PASSWORD_FILE=/creds/none", "line 2: MINIO_ROOT_PASSWORD_FILE names a file"},
		{mounting("/creds"), rootUser + "MINIO_ROOT_PASSWORD_FILE=/creds/pem", "spans lines"},
		{mounting("/creds"), rootUser + "MINIO_ROOT_PASSWORD_FILE=/creds/template", "nothing expands"},
		{mounting("/creds"), credentials + "MINIO_ROOT_PASSWORD_FILE=/creds/secretkey", "line 3: MINIO_ROOT_PASSWORD_FILE has no effect, because config.env of Secret config: line 2"},
		{mounting("/creds"), "MINIO_ACCESS_KEY=abc\nMINIO_SECRET_KEY=12345678\nMINIO_ROOT_USER_FILE=/creds/accesskey", "has no effect"},
	} {
		_, err := build(t, c.spec, c.file, Inputs{})
		wantRefusal(t, c.file, err, c.says)
	}
}

func resolveFile(t *testing.T, file string) Env {
	t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "config"}, Data: map[string][]byte{FileKey: []byte(file)}}
	tenant := &v2.Tenant{Spec: v2.TenantSpec{Configuration: &corev1.LocalObjectReference{Name: "config"}}}
	env, err := Resolve(t.Context(), fake.NewClientBuilder().WithObjects(secret).Build(), tenant)
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func runningWith(env Env) *protocol.Generation {
	g := &protocol.Generation{}
	for _, name := range env.names() {
		g.Env = append(g.Env, protocol.Var{Name: name, Value: env[name].value})
	}
	return g
}

func TestARunningTenantKeepsItsPassword(t *testing.T) {
	for file, password := range map[string]string{
		withPassword("$(cat /hunter2)"):                   "$(cat /hunter2)",
		withPassword(`"left\"hunter2"`):                   `left\"hunter2`,
		credentials + "MINIO_ROOT_PASSWORD_FILE=/creds/p": "hunter2hunter2",
	} {
		env := resolveFile(t, file)
		warnings, err := env.Vet(runningWith(env))
		if err != nil || len(warnings) != 1 || strings.Contains(warnings[0], "hunter2") || env.Get(envRootPass) != password {
			t.Errorf("%q: the password is %q, with %v and %v", file, env.Get(envRootPass), warnings, err)
		}
		_, err = env.Vet(runningWith(resolveFile(t, credentials)))
		wantRefusal(t, "as an edit: "+file, err)
		_, err = resolveFile(t, strings.Replace(file, "hunter2", "hunter3", 1)).Vet(runningWith(env))
		wantRefusal(t, "with another password: "+file, err)
	}
}

func TestReportedInputs(t *testing.T) {
	read := func(name string) []byte {
		data, err := os.ReadFile("../../../shared/inputs/" + name)
		if err != nil {
			t.Skipf("the reported inputs are not beside this checkout: %v", err)
		}
		return data
	}
	var secret corev1.Secret
	var values struct {
		Tenant struct {
			ConfigSecret struct{ AccessKey, SecretKey string }
		}
	}
	documents := strings.Split(string(read("substitution-as-password.yaml")), "\n---\n")
	if err := errors.Join(yaml.Unmarshal([]byte(documents[1]), &secret), yaml.Unmarshal(read("chart-password-with-quote.yaml"), &values)); err != nil {
		t.Fatal(err)
	}
	// The tenant chart passes both through Helm's quote, which is %q.
	fromChart := fmt.Sprintf("export MINIO_ROOT_USER=%q\nexport MINIO_ROOT_PASSWORD=%q", values.Tenant.ConfigSecret.AccessKey, values.Tenant.ConfigSecret.SecretKey)
	for file, cause := range map[string]string{secret.StringData[FileKey]: "nothing expands", fromChart: "tenant chart escapes"} {
		_, err := build(t, v2.TenantSpec{}, file, Inputs{})
		wantRefusal(t, file, err, "line 2: MINIO_ROOT_PASSWORD", cause)
	}
}
